"""Codex, through its hooks."""
