"""Reads the logs back: merged by time, or around one line. The work is that of a page of lines,
however long the logs are, because only the files that can hold the page are opened."""
