"""Looking after what was learnt: the audit, reviews, the report, and forgetting."""
