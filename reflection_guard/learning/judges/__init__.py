"""From an exchange to a verdict."""
