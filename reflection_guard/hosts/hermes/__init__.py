"""Hermes, through its plugin API."""
