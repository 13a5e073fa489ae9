"""Inference engines: a folder each."""
