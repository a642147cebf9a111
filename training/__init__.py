"""Trains and measures the local judge. Nothing here is installed with the package."""
