"""Renders values as text, JSON, Markdown, XML and charts. Text from logs stays text."""
