"""The one error that parsers raise."""


class BadInput(Exception):
    """An input cannot be read, or not to its end. The message is the cause, without the path."""
