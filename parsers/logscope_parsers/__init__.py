"""Parsers: bytes in, typed frames out. Internal to logscope; nothing here is public API."""
