"""A shell line, parsed into the commands that it would run."""
