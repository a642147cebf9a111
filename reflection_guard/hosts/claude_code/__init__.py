"""Claude Code, through its hooks."""
