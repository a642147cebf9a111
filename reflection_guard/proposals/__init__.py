"""From a lesson to a gate."""
