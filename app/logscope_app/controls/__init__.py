"""Streamlit's widgets, for the pages that have any. What a page says is in `logscope.review.pages`."""
