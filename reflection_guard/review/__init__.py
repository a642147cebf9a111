"""The owner looks back over what was learnt, tidies it up, and promotes what has lasted."""
