"""Gemini CLI, through its hooks."""
