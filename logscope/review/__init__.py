"""The incident review, written once for the dashboard and the report.

A module of `pages` turns analyses into `blocks`, with the help of `parts` and `charts`. The
dashboard shows one page at a time, and `report` strings them together as HTML or Markdown.
"""
