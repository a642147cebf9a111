"""We reach Claude Code through its hooks."""
