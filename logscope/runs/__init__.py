"""Runs as readers see them: the catalogue, arms, config and default choices."""
