"""Erasing and redacting what is stored."""
