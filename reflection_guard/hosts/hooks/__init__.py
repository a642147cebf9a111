"""What the hosts share that start a process for each hook."""
