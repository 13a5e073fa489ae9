"""Ingest: finds inputs, tells what is new in them, parses that, and commits."""
