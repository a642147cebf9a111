"""Codex, through its sessions."""
