"""Where a person decides: Discord and the host's chat."""
