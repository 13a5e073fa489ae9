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
    rf"""|token[='"\\]|token: [^ ]{{16}}|--token |TOKEN=|ignature=|sig=|[Cc]ookie: |curl |{_PEM}|"""
    + _ISSUED.replace(r"\w", "A-Za-z0-9_")
)

_NAME = rf"(?:(?:{_WORDS})(?:s|[-_](?:b|id|key|access[-_]key))?|{_TOKEN}|{_VARIABLE}|{_IDS})"
_OF_A_FLAG = r"(?<=--[\w-]{1,80})"
_AFTER_FLAG = rf"(?P<flag>[ \t]++(?![-\\])|{_QUOTE},[ ]*+)"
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
       # Plain "token" also names a model's tokens, which are short.
       | (?-i:token)(?<![\w\#].{{5}})(?:{_QUOTE})?(?:=|:[ ]?)(?=(?:{_QUOTE})?[\w.+/=-]{{16}})
       | (?-i:TOKEN=(?<!\w.{{6}})|[Cc]ookie:[ ]))""",
    regex.I | regex.X,
)
# vLLM's --api-key takes several.
_FURTHER_KEYS = regex.compile(r"(?: ++(?=[\w.-]{0,200}\d)\w[\w.-]{7,}+(?!\S))*+")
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
_ESCAPED_STRING = regex.compile(r'(\\++")(?:(?!\1).|(?<=\\)\1)*+(?:\1|$)')
_FIELD_WORD = regex.compile(r"""(?:[^\s,)}\]'"]|[,)}\]]++(?![\s'"]|$))++""")
_SHELL_WORD = regex.compile(r"""(?:[^\s'"]|['"](?![\s,)}\]]|$))++""")
_TRIGGER = regex.compile(TRIGGER)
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
        if found["flag"] and (more := _FURTHER_KEYS.match(text, end)) and not quote:
            end = more.end()
        value = text[start:end]
        harmless = unquote(value.replace("\\", "")).rstrip(",)") in _HARMLESS
        kept += [text[position:start], value if harmless else f"{quote}{MASK}{quote}"]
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


def is_suspect(text: str) -> bool:
    return bool(_TRIGGER.search(text))


def _value(text: str, start: int, shell: bool) -> tuple[int, str]:
    """The end of the value at `start`, and the quote around it."""
    if text.startswith(("b'", 'b"'), start):
        start += 1
    if escaped := _ESCAPED_STRING.match(text, start):
        return escaped.end(), escaped[1]
    word = (_SHELL_WORD if shell else _FIELD_WORD).match(text, start)
    if (end := value_end(text, start)) is None:
        return (word.end() if word else start), ""
    if text[start] in "'\"":
        return end, text[start]
    return max(end, word.end() if word and shell else end), ""
