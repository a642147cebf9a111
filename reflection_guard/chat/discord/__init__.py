"""Proposals as cards with buttons, in a Discord channel."""
