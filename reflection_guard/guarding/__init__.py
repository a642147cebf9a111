"""The running product: the hot path, the work behind it, and the client of the daemon."""
