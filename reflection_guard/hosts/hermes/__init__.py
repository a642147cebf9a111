"""We reach Hermes through its plugin API."""
