"""Scoring judges, gates and matching on labelled files."""
