"""Programs that write files of the package. They are not shipped."""
