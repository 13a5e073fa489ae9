"""Finds races in a recorded schedule of GPU work. It needs neither torch nor polars."""
