"""This package holds the gate format, the shell parser and the engine. It touches no file, clock or model."""
