"""Renders values as text, JSON, CSV, Markdown and XML. Text from logs stays text."""
