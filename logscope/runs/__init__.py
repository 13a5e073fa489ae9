"""Boots, runs and their config.

`grouping` forms them when a writer commits. Readers find them in the `catalog`, choose among them
with `defaults`, and compare their `settings`.
"""
