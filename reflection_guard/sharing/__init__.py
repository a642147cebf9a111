"""Gates and lessons travel: to a team's repository, to another machine, and with a project that has moved."""
