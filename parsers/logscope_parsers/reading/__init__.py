"""From a file to masked UTF-8 lines."""
