"""What is shown of the store: a story, the status, a diagnosis, a page, a spreadsheet."""
