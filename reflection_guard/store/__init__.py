"""SQLite and the queue file. All SQL is here."""
