"""A judge gives its verdict on an exchange."""
