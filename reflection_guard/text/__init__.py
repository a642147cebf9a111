"""Reading, cleaning and redacting text."""
