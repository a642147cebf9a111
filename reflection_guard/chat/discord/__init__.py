"""The inbox is shown as cards with buttons, in a Discord channel."""
