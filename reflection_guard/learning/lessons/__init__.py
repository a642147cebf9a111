"""This package turns verdicts into lessons, keeps those up, and chooses which are shown."""
