"""The incident review, written once for the dashboard and the report.

A section turns analyses into blocks. The dashboard shows a section as a page, and the report
strings them together as HTML or Markdown.
"""
