"""Exchanges from files: our own format, and the logs of other assistants."""
