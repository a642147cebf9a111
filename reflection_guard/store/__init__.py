"""The store is SQLite and the queue file. All SQL is here."""
