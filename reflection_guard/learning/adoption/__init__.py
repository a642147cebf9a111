"""This package finds rule files, picks out their rules, drafts gates, and records lessons and proposals."""
