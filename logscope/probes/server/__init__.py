"""Drives an OpenAI-compatible server with questions whose answers are known."""
