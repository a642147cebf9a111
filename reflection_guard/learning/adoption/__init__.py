"""From rule files to lessons and proposals: find, parse, pick the rules, draft gates, and record."""
