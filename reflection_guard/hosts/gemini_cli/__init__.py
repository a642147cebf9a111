"""We reach Gemini CLI through its hooks."""
