"""The owner decides here without a terminal: through the /reflection command, notices and Discord."""
