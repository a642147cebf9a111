"""The hosts. Each has a thin shim, and an installer that puts it in place."""

NAMES = ("openclaw", "claude-code", "hermes")
