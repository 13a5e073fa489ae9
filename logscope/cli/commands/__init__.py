"""Thin commands. They import inside the function, so that each pays only for what it uses."""
