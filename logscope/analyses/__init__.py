"""Analyses answer a question from the store. They return values, and never print or draw."""
