"""Masks secrets and prompt token ids. Nothing is stored or parsed before it has been masked."""

import regex

from logscope_parsers.reading.reprs import unquote, value_end

MASK = "<masked>"

_WORDS = (
    r"api[-_]?key|passw(?:or)?d|secret|credentials?|(?:access|private|account|license)[-_]?key"
    r"|authorization|watermark[-_](?:key|config)|(?:extra|linker)[-_]config|connection[-_]string"
)
_IDS = r"(?:input|output|fill|token)_ids"
# "token" alone would hit max_total_tokens, eos_token and the like.
_TOKEN = r"(?:hf|hub|access|auth|api|session|bearer|refresh|github|admin|secret|id)[-_]?token"
_VARIABLE = r"(?-i:(?<!PER|EOS|BOS|PAD)_TOKEN|(?<!SORT|CACHE)_KEY|_PASS)"

# Finds every line that `mask` could change. It is run by polars, so it has no look-around.
TRIGGER = (
    rf"(?i:{_WORDS}|{_TOKEN})|{_IDS}|_TOKEN|_KEY|_PASS|[Bb]earer |://[^/@\s]+@|hf_[A-Za-z0-9]{{30}}"
)

_NAME = rf"(?:(?:{_WORDS})(?:s|[-_](?:b|id|key|access[-_]key))?|{_TOKEN}|{_VARIABLE}|{_IDS})"
_SECRET_NAME = regex.compile(rf"{_NAME}$", regex.I)
_BEFORE_VALUE = regex.compile(
    rf"""{_NAME}(?:\\*+['"])?[ \t]*+[=:][ \t]*+(?:(?:Bearer|Basic)[ ])?
       | (?<=--[\w-]{{0,60}}){_NAME}(?P<flag>[ \t]++(?!-)|\\*+['"],[ ]*+)""",
    regex.I | regex.X,
)
_BY_SHAPE = regex.compile(
    r"(?<=[Bb]earer )[\w.~+/=-]{8,}+|(?<=://[^/@\s:]{0,200}:)[^/@\s]++(?=@)|\bhf_[A-Za-z0-9]{30,}+"
)
_ESCAPED_STRING = regex.compile(r'(\\++")(?:(?!\1).|(?<=\\)\1)*+(?:\1|$)')
_FIELD_WORD = regex.compile(r"""(?:[^\s,)}\]'"]|[,)}\]]++(?![\s'"]|$))++""")
_SHELL_WORD = regex.compile(r"""(?:[^\s'"]|['"](?![\s,)}\]]|$))++""")
_HARMLESS = {"", "None", "null", "True", "False", "true", "false", "{}", "[]", "<redacted>", MASK}


def mask(text: str) -> str:
    """Replace each secret value, whether quoted, nested, bare or cut off."""
    kept, position = [], 0
    while found := _BEFORE_VALUE.search(text, position):
        start = found.end()
        end, quote = _value(text, start, shell=bool(found["flag"]) or found[0].isupper())
        value = text[start:end]
        harmless = unquote(value.replace("\\", "")).rstrip(",)") in _HARMLESS
        kept += [text[position:start], value if harmless else f"{quote}{MASK}{quote}"]
        position = end
    return _BY_SHAPE.sub(MASK, "".join([*kept, text[position:]]))


def mask_setting(key: str, value: str) -> str:
    """Mask a value that arrives apart from its key, as in JSON or TOML."""
    if value not in _HARMLESS and any(_SECRET_NAME.search(part) for part in key.split(".")):
        return MASK
    return mask(value)


def _value(text: str, start: int, shell: bool) -> tuple[int, str]:
    """The end of the value at `start`, and the quote around it."""
    if escaped := _ESCAPED_STRING.match(text, start):
        return escaped.end(), escaped[1]
    word = (_SHELL_WORD if shell else _FIELD_WORD).match(text, start)
    if (end := value_end(text, start)) is None:
        return (word.end() if word else start), ""
    if text[start] in "'\"":
        return end, text[start]
    return max(end, word.end() if word and shell else end), ""
