"""What is shown of the store: the status, a diagnosis, a page, a spreadsheet."""
