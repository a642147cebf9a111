"""The gate format, the shell parser and the engine. Pure: no files, clocks or models."""
