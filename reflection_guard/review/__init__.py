"""Tidying up what was learnt, and forgetting."""
