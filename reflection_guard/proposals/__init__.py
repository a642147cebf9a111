"""This package leads from a lesson to a gate."""
