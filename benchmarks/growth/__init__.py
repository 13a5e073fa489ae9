"""Every command on inputs that grow tenfold in one dimension. See `__main__.py`."""
