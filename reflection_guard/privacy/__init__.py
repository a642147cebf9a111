"""What is stored can be erased or redacted."""
