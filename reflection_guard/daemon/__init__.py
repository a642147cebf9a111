"""The daemon: the three calls over HTTP."""
