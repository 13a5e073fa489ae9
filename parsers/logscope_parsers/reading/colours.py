"""The codes that colour text in a terminal."""

import re

COLOUR = r"(?:\x1b|#033)\[[0-9;?]*[A-Za-z]"  # syslog spells ESC as #033
_COLOUR = re.compile(COLOUR)


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)
