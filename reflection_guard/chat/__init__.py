"""Where the owner decides without a terminal: the /reflection command, notices and Discord."""
