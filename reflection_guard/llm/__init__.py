"""Models: one interface, three providers."""
