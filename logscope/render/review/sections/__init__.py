"""The sections of a review. Each is a function `(store, focus)` that yields blocks, answer first."""
