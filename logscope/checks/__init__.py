"""Checks judge a run, often against a baseline. Each is one file in `rules`."""
