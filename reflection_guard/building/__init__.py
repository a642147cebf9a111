"""From a proposal to a verified gate."""
