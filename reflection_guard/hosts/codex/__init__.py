"""We reach Codex through its hooks."""
