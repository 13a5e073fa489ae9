"""Masks secrets and prompt token ids. Nothing is stored or parsed before it has been masked.

`secrets.toml` says what a secret is. This module finds where its value starts and ends.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import islice, takewhile

import regex

from logscope_parsers.deferred import re_compile, regex_compile
from logscope_parsers.reading.reprs import unquote, value_end

MASK = "<masked>"

_SECRETS = tomllib.loads(files(__package__).joinpath("secrets.toml").read_text(encoding="utf-8"))
_NAMES = {kind: "|".join(patterns) for kind, patterns in _SECRETS["names"].items()}
_WORDS = _NAMES["words"]
_IDS = r"(?:input|output|fill|token)_ids"
_TOKEN = rf"(?:{_NAMES['token_kinds']})[-_]?token"
_VARIABLE = rf"(?-i:{_NAMES['variables']})"
_ISSUED = "|".join(_SECRETS["issued"]["prefixes"])
_PEM = "PRIVATE KEY-----"
_QUOTE = r"""\\*+['"]"""

# Long counted repeats and Unicode's letter cases would add states to polars' automaton.
_ISSUED_TRIGGER = "|".join(
    re.sub(r"\{\d.*", "{10}", prefix) for prefix in _SECRETS["issued"]["prefixes"]
)
SHAPE_TRIGGER = "|".join(
    dict.fromkeys([_ISSUED_TRIGGER, *(shape["trigger"] for shape in _SECRETS["shapes"])])
).replace("(?i:", "(?i-u:")
_LONG_LINE_CHARS = 1000
_SHORTEST_KEY_CHARS = 16

NAME_TRIGGER = (
    rf"(?i-u:{_WORDS}|{_TOKEN})|{_IDS}|{_NAMES['variable_triggers']}|[Cc]ookie: "
    r"""|token[='"\\]|token: ?(?:[0-9.+/=-]*[A-Za-z_'"\\]|[0-9-]{16})|--token |TOKEN="""
)
# Finds every line that `mask` could change. It is run by polars, so it has no look-around.
TRIGGER = f"{NAME_TRIGGER}|{SHAPE_TRIGGER}"

_NAME = rf"(?:(?:{_WORDS})(?:{_NAMES['endings']})?|{_TOKEN}|{_VARIABLE}|{_IDS})"
_OF_A_FLAG = r"(?<=--[\w-]{1,80})"
_AFTER_FLAG = rf"(?P<flag>[ \t]++(?![-\\])|{_QUOTE},[ ]*+)"
# Plain "token" also names a model's tokens. Assigned, it is a secret unless it looks like one of
# those. After a colon, as in logprobs and in prose, it is a secret only if it looks like a key.
_MODEL_TOKEN = rf"""=|-?[0-9.]{{1,7}}+(?![\w+/=-])|(?:{_QUOTE})?[^\w'"\\]|{_QUOTE}\\"""
_KEY_LIKE = (
    rf"(?:{_QUOTE})?(?a:[0-9-]{{16}}|(?=[0-9.+/=-]*+[A-Z_])"
    r"(?:[\w.+/=-]{16}|(?=[A-Z_-]*+[0-9])[\w-]{6}))"
)
_SECRET_NAME = regex_compile(rf"{_NAME}$", regex.I)
# Each name holds one of these near its start. Only there is the slow pattern below tried.
_STEMS = re_compile(f"{_NAMES['stems']}|_ids|cookie".encode())
_BEFORE_STEM = 14
_BEFORE_VALUE = regex_compile(
    rf"""(?s:.{{0,{_BEFORE_STEM}}}?)\K(?:{_NAME}(?:
          {_OF_A_FLAG}{_AFTER_FLAG}
        | {_QUOTE},[ ]*+(?:{_QUOTE})?value(?:{_QUOTE})?:[ ]*+   # an entry of a pod's env
        | (?:{_QUOTE}\]?)?[ \t]*+[=:][ \t]*+(?:(?:Bearer|Basic|Token)[ ])?
        | (?<=\(b?['"][\w-]{{1,60}})(?<!_ids)['"],[ ]*+(?=b?['"])   # a header, or setenv's arguments
        | (?:[ ]\.{{3,}}+[ ]|\t|(?<=\|[ ][\w-]{{1,60}})[ ]++\|[ ]++)   # a row of a table
        | (?<=\bENV[ ]\w{{1,60}})[ ]++
       )
       | --token{_AFTER_FLAG}
       | (?-i:token)(?<![\w\#].{{5}})(?:{_QUOTE})?(?:=(?!{_MODEL_TOKEN})|(?:=|:[ ]?)(?={_KEY_LIKE}))
       | (?-i:TOKEN=(?<!\w.{{6}})|[Cc]ookie:[ ]))""",
    regex.I | regex.X,
)
# vLLM's --api-key takes every word up to the next flag. Where none follows, they may be prose.
_KEYS_FLAG = regex_compile(r"""api[-_]keys?(?:[ \t]+|\\*['"], *)$""")
_FURTHER_KEYS = regex_compile(
    r"""(?:,?[ ]++(\\*+['"])(?!-)[^\s'"\\]++\1){1,50}+
      | (?:[ ]++\w[\w.+/=-]*+(?!\S)){1,8}+(?=[ ]++(?:[-\\|&;>\#]|2>)|\s*+$)
      | (?:[ ]++(?=[\w.-]{0,200}\d)\w[\w.-]{7,}+(?!\S)){1,50}+""",
    regex.X,
)
# An unquoted password runs to the end of its field, unless what follows it is a command.
_PASSWORD = regex_compile(r"""(?:pass(?:word|wd|phrase)?|_pwd)['"]?\s*[=:]\s*$""", regex.I)
_FURTHER_WORDS = regex_compile(
    r"""(?:[ ]++(?![-\#&<>])[^\s,;|=()\[\]{}"\\]++(?<![:'])(?![=(])){1,50}+(?![ ]++[-\\])""",
    regex.X,
)
_ISSUED_KEY = re_compile(rf"(?<![\w-])(?:{_ISSUED}){_SECRETS['issued']['rest']}")
# A line that ends with a secret's name, and the value on the next: YAML, printed JSON, a shell.
_ANNOUNCING = regex_compile(
    rf"""(?:{_NAME}{_OF_A_FLAG}|--token|\bname"?:[ ]["']?(?P<entry>\w{{0,60}}{_NAME}))
        ["']?,?[ \\]*+$""",
    regex.I | regex.X,
)
_OPENING = regex_compile(rf"""{_NAME}["']?:[ ]*+(?:\[|[|>]-?)?\s*+$""", regex.I)
_ITEM = regex_compile(r"(?:\s*+-[ ]|\s)\s*+\K[^\s\]{}]\S*+(?<!:)(?=\s*+$)")
_ENTRY_VALUE = regex_compile(r"""\s*+"?value"?:[ ]++\K.+""")
_ARGUMENT = regex_compile(r"""\s*+(?:-[ ]++)?+\K(?!["']?-)\S++(?=[ \\]*+$)""")
_KEY_BLOCK = regex_compile(r"\s*+\K[A-Za-z0-9+/=]++(?=\s*+$)")
# A value's end is searched for. Matching the value would hold memory for each of its characters.
_ESCAPED_QUOTE = regex_compile(r'\\++(*SKIP)"')
_FIELD_END = re_compile(r"""[\s'"]""")
_SHELL_END = re_compile(r"""\s|['"](?=[\s,)}\]]|$)""")
_HARMLESS = {"", "None", "null", "True", "False", "true", "false", "{}", "[]", "<redacted>", MASK}
_HARMLESS |= {"[", "|", "|-", ">", ">-"}  # the value is on the following lines


def mask(text: str) -> str:
    """Replace each secret, whether its name or its shape gives it away."""
    return _mask_shapes(mask_named(text))


def mask_named(text: str) -> str:
    """Replace each value of a secret's name, whether quoted, nested, bare or cut off."""
    kept, position = [], 0
    for stem in _STEMS.finditer(text.encode("ascii", "replace").lower()):
        near = max(position, stem.start() - _BEFORE_STEM)
        if stem.start() < position or not (found := _BEFORE_VALUE.match(text, near)):
            continue
        start = found.end()
        end, quote = _value(text, start, shell=bool(found["flag"]) or found[0].isupper())
        if unquote(text[start:end].replace("\\", "")).rstrip(",)") in _HARMLESS:
            kept.append(text[position:end])
        else:
            kept += [text[position:start], f"{quote}{MASK}{quote}"]
            end = _end_of_further_values(text, end, found[0], bool(quote))
        position = end
    return "".join([*kept, text[position:]])


def mask_following(line: str, following: Iterable[str]) -> Iterator[str]:
    """As many of the following lines as hold a secret that `line` announces, masked."""
    if line.rstrip().endswith(_PEM) and "BEGIN" in line:
        yield from (_KEY_BLOCK.sub(MASK, t) for t in takewhile(_KEY_BLOCK.match, following))
    elif not _STEMS.search(line[-200:].encode("ascii", "replace").lower()):
        return
    elif _OPENING.search(line[-80:]):
        yield from (_ITEM.sub(MASK, text, 1) for text in takewhile(_ITEM.match, following))
    elif announced := _ANNOUNCING.search(line[-200:]):
        for text in islice(following, 1):
            if value := (_ENTRY_VALUE if announced["entry"] else _ARGUMENT).match(text):
                yield text[: value.start()] + MASK + text[value.end() :]


def mask_setting(key: str, value: str) -> str:
    """Mask a value that arrives apart from its key, as in JSON or TOML."""
    return MASK if is_secret(key, value) else mask(value)


def is_secret(key: str, value: str) -> bool:
    """Whether the key names a secret, and the value is one."""
    if value not in _HARMLESS and any(map(_SECRET_NAME.search, key.split("."))):
        return True
    is_word = _SHORTEST_KEY_CHARS <= len(value) <= _LONG_LINE_CHARS and " " not in value
    return is_word and value != MASK and _mask_shapes(f"{key}={value}") == f"{key}={MASK}"


def _mask_shapes(text: str) -> str:
    if len(text) > _LONG_LINE_CHARS and not _may_hold_shape(text):
        return text
    lowered = text.lower()
    for number, shape in enumerate(_SECRETS["shapes"]):
        if any(word in lowered for word in shape["words"]):
            text = _shape_pattern(number).sub(rf"\g<before>{MASK}", text)
    return _ISSUED_KEY.sub(MASK, text)


def _may_hold_shape(text: str) -> bool:
    import polars as pl  # on a long line it is the fastest search; a probe's short ones need none

    return bool(pl.Series([text.encode(errors="replace").decode()]).str.contains(SHAPE_TRIGGER)[0])


@cache
def _shape_pattern(number: int) -> re.Pattern[str]:
    """Most logs need few of the patterns, so each is compiled when it is first needed."""
    shape, shell = _SECRETS["shapes"][number], _SECRETS["shell"]
    before = shape["before"] + ("" if "secret" in shape else shell["quote"])
    secret = shape.get("secret", shell["argument"])
    return re.compile(f"(?P<before>{before})(?:{secret})(?={shape.get('after', '')})")


def _value(text: str, start: int, shell: bool) -> tuple[int, str]:
    """The end of the value at `start`, and the quote around it."""
    if text.startswith(("b'", 'b"'), start):
        start += 1
    if opening := _ESCAPED_QUOTE.match(text, start):
        quotes = _ESCAPED_QUOTE.finditer(text, opening.end())
        return next((one.end() for one in quotes if one[0] == opening[0]), len(text)), opening[0]
    end = value_end(text, start)
    if end is not None and text[start] in "'\"":
        return end, text[start]
    if end is not None and not shell:
        return end, ""
    stop = (_SHELL_END if shell else _FIELD_END).search(text, start)
    word_end = stop.start() if stop else len(text)
    while not shell and word_end > start and text[word_end - 1] in ",)}]":
        word_end -= 1
    return max(end or start, word_end), ""


def _end_of_further_values(text: str, end: int, name: str, quoted: bool) -> int:
    """Where the secret ends, if more of it follows the first value."""
    if _KEYS_FLAG.search(name):
        more = _FURTHER_KEYS.match(text, end)
    else:
        more = _FURTHER_WORDS.match(text, end) if _PASSWORD.search(name) and not quoted else None
    return more.end() if more else end
