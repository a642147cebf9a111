"""This is shared by the hosts that start a process for each hook."""
