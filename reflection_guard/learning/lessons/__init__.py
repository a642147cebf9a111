"""From a verdict to a lesson, and which lessons are shown."""
