"""From an exchange to a lesson: classify, match, triage, and the hot list."""
