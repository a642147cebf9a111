"""A model holds the assistant's work to the lessons."""
