"""Bounds and tests, as pure functions. scipy is too slow to import, so it only checks these."""
