"""Finds races in a recorded schedule of GPU work. It needs neither torch nor polars.

`reading` gives a recording's entries to `schedule`, which plays them on a `timeline`. That keeps
each stream's `clock` and `history`, and asks `accesses` whether two share a byte.
"""
