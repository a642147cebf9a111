"""The reports show what the store holds: the status, a diagnosis and a page."""
