"""This package draws lessons from live turns, from history and from rule files."""
