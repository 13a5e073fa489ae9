"""Masks secrets and prompt token ids. Nothing is stored or parsed before it has been masked."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

import regex

from logscope_parsers.reading.reprs import unquote, value_end

MASK = "<masked>"

_WORDS = (
    r"api[-_ ]?key|pass(?:word|wd|phrase)|secret|credentials?|authorization|client-key-data"
    r"|(?:access|private|account|license)[-_]?key"
    r"|watermark[-_](?:key|config)|(?:extra|linker)[-_]config|connection[-_]?string"
)
_IDS = r"(?:input|output|fill|token)_ids"
# "token" alone would hit max_total_tokens, eos_token and the like.
_TOKEN = (
    r"(?:hf|hub|access|auth|api|session|security|bearer|refresh|github|admin|secret|id)[-_]?token"
)
_VARIABLE = (
    r"(?-i:_TOKEN(?<!(?:PER|EOS|BOS|PAD)_TOKEN)|_KEY(?<!(?:SORT|CACHE)_KEY)|_PASS|_PAT|_PWD"
    r"|(?:API_KEY|HF_TOKEN|PASSWORD)_[A-Z0-9_]{1,40}+(?<!FILE|PATH))"
)
_ISSUED = r"hf_[A-Za-z0-9]{30}|gh[pousr]_[A-Za-z0-9]{30}|github_pat_|glpat-|nvapi-|sk-[\w-]{32}"
_PEM = "PRIVATE KEY-----"
_QUOTE = r"""\\*+['"]"""

# Finds every line that `mask` could change. It is run by polars, so it has no look-around.
TRIGGER = (
    rf"(?i:{_WORDS}|{_TOKEN})|{_IDS}|_TOKEN|_KEY|_PASS|_PAT[^H]|_PWD|[Bb]earer |://[^/@\s]+@"
    rf"""|token[='"\\]|token: ?(?:[0-9.+/=-]*[A-Za-z_'"\\]|[0-9-]{{16}})|--token |TOKEN=|"""
    rf"ignature=|sig=|[Cc]ookie: |curl |{_PEM}|" + _ISSUED.replace(r"\w", "A-Za-z0-9_")
)

_NAME = rf"(?:(?:{_WORDS})(?:s|[-_](?:b|id|key|access[-_]key))?|{_TOKEN}|{_VARIABLE}|{_IDS})"
_OF_A_FLAG = r"(?<=--[\w-]{1,80})"
_AFTER_FLAG = rf"(?P<flag>[ \t]++(?![-\\])|{_QUOTE},[ ]*+)"
# Plain "token" also names a model's tokens. Assigned, it is a secret unless it looks like one of
# those. After a colon, as in logprobs and in prose, it is a secret only if it looks like a key.
_MODEL_TOKEN = rf"""=|-?[0-9.]{{1,7}}+(?![\w+/=-])|(?:{_QUOTE})?[^\w'"\\]|{_QUOTE}\\"""
_KEY_LIKE = (
    rf"(?:{_QUOTE})?(?a:[0-9-]{{16}}|(?=[0-9.+/=-]*+[A-Z_])"
    r"(?:[\w.+/=-]{16}|(?=[A-Z_-]*+[0-9])[\w-]{6}))"
)
_SECRET_NAME = regex.compile(rf"{_NAME}$", regex.I)
# Each name holds one of these near its start. Only there is the slow pattern below tried.
_STEMS = re.compile(
    rb"key|pass|secret|credential|authoriz|config|connection|token|_ids|_pat|_pwd|cookie"
)
_BEFORE_STEM = 12
_BEFORE_VALUE = regex.compile(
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
_KEYS_FLAG = regex.compile(r"""api[-_]keys?(?:[ \t]+|\\*['"], *)$""")
_FURTHER_KEYS = regex.compile(
    r"""(?:,?[ ]++(\\*+['"])(?!-)[^\s'"\\]++\1){1,50}+
      | (?:[ ]++\w[\w.+/=-]*+(?!\S)){1,8}+(?=[ ]++(?:[-\\|&;>\#]|2>)|\s*+$)
      | (?:[ ]++(?=[\w.-]{0,200}\d)\w[\w.-]{7,}+(?!\S)){1,50}+""",
    regex.X,
)
# An unquoted password runs to the end of its field, unless what follows it is a command.
_PASSWORD = regex.compile(r"""(?:pass(?:word|wd|phrase)?|_pwd)['"]?\s*[=:]\s*$""", regex.I)
_FURTHER_WORDS = regex.compile(
    r"""(?:[ ]++(?![-\#&<>])[^\s,;|=()\[\]{}"\\]++(?<![:'])(?![=(])){1,50}+(?![ ]++[-\\])""",
    regex.X,
)
_BY_SHAPE = regex.compile(
    rf"""[Bb]earer[ ]\K[\w.~+/=-]{{8,}}+
       | ://[^/@\s:]{{0,200}}:\K[^/\s'",]{{1,500}}(?=@)
       | https?://\K[\w-]{{16,}}+(?=@)
       | [?&](?:token|sig|(?:X-\w{{3,4}}-)?[Ss]ignature)=\K[^\s&'"]++
       | \bcurl[ ].{{0,200}}?(?<=[ ])(?:-u|--user)[ ]['"]?[^\s:]{{1,100}}:\K[^\s'"]++
       | BEGIN[ A-Z]{{1,12}}{_PEM.replace(" ", "[ ]")}\K(?:[\w+/= ]|\\++n){{16,}}+
       | (?<![\w-])(?:{_ISSUED})[\w-]*+""",
    regex.X,
)
# A line that ends with a secret's name, and the value on the next: YAML, printed JSON, a shell.
_ANNOUNCING = regex.compile(
    rf"""(?:{_NAME}{_OF_A_FLAG}|--token|\bname"?:[ ]["']?(?P<entry>\w{{0,60}}{_NAME}))
        ["']?,?[ \\]*+$""",
    regex.I | regex.X,
)
_OPENING = regex.compile(rf"""{_NAME}["']?:[ ]*+(?:\[|[|>]-?)?\s*+$""", regex.I)
_ITEM = regex.compile(r"(?:\s*+-[ ]|\s)\s*+\K[^\s\]{}]\S*+(?<!:)(?=\s*+$)")
_ENTRY_VALUE = regex.compile(r"""\s*+"?value"?:[ ]++\K.+""")
_ARGUMENT = regex.compile(r"""\s*+(?:-[ ]++)?+\K(?!["']?-)\S++(?=[ \\]*+$)""")
_KEY_BLOCK = regex.compile(r"\s*+\K[A-Za-z0-9+/=]++(?=\s*+$)")
# A value's end is searched for. Matching the value would hold memory for each of its characters.
_ESCAPED_QUOTE = regex.compile(r'\\++(*SKIP)"')
_FIELD_END = re.compile(r"""[\s'"]""")
_SHELL_END = re.compile(r"""\s|['"](?=[\s,)}\]]|$)""")
_HARMLESS = {"", "None", "null", "True", "False", "true", "false", "{}", "[]", "<redacted>", MASK}
_HARMLESS |= {"[", "|", "|-", ">", ">-"}  # the value is on the following lines


def mask(text: str) -> str:
    """Replace each secret value, whether quoted, nested, bare or cut off."""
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
    return _BY_SHAPE.sub(MASK, "".join([*kept, text[position:]]))


def mask_following(line: str, following: Iterable[str]) -> Iterator[str]:
    """As many of the following lines as hold a secret that `line` announces, masked."""
    if line.rstrip().endswith(_PEM) and "BEGIN" in line:
        yield from (_KEY_BLOCK.sub(MASK, t) for t in takewhile(_KEY_BLOCK.match, following))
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
    return value not in _HARMLESS and any(map(_SECRET_NAME.search, key.split(".")))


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
