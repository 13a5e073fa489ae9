"""garbled, debris, special_token, mixed_scripts: characters that no healthy answer holds there."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from logscope_parsers.deferred import re_compile, regex_compile
from logscope_parsers.responses.detectors.damage import Batch, Damage, Detector, Passage

_MOST_LOOKS = 50  # in one passage, at marks that turn out to be quoted

_CONTROLS = bytes(code for code in range(32) if chr(code) not in "\t\n\f\r\x1b")
_BAD_CHARACTERS = f"[\ufffd{_CONTROLS.decode()}]+"
_ABOUT_ENCODING = re_compile(r"replacement char|U\+FFFD|mojibake", re.IGNORECASE)
_LEAST_STRAYS = 6
_LABEL = re_compile(r"""(?:(?:^|\n)[^\n)]{1,39}|\b(?:\d+|\w|[ivx]+)|[:;]-?|['"\\]|[а-я]\)*)$""")
_SPECIAL = r"<[|｜][A-Za-z▁][A-Za-z0-9▁_:/.-]{0,60}[|｜]>|<unk>|<pad>|<unused[0-9]{1,4}>"
_SPECIAL += "|<(?:start|end)_of_turn>"
_ABOUT_TOKENS = re_compile(
    r"(?:special|>\W{0,2}) tokens?\b|tokeni[sz]er|chat ?(?:ml|template)", re.IGNORECASE
)

# Greek is left out, for it serves mathematics in any language.
_SCRIPTS = (
    *("Arabic", "Armenian", "Bengali", "Devanagari", "Ethiopic", "Georgian", "Gujarati"),
    *("Gurmukhi", "Hangul", "Hebrew", "Kannada", "Khmer", "Lao", "Malayalam", "Myanmar"),
    *("Sinhala", "Tamil", "Telugu", "Thai", "Tibetan"),
)
_THEIR_FIRST_BYTES = (*range(0xD4, 0xE2), *range(0xEA, 0xEE))
_CLASSES = [
    *(rf"\p{{{script}}}" for script in _SCRIPTS),
    r"\p{Cyrillic}",
    r"\p{Han}\p{Hiragana}\p{Katakana}",
]
_RUN = regex_compile("|".join(f"([{letters}]+)" for letters in _CLASSES))
# A list of translations sets its items apart.
_APART = re_compile(r"""[\n,;:|/()"“”«»•·、，；：（）*–—。！？]| - |[.!?] """)
_NEAR, _LEAST_SCRIPTS, _LEAST_GLUED_SCRIPTS = 40, 4, 3


def _unquoted(passage: Passage, pattern: str) -> re.Match[str] | None:
    def is_quoted(found: re.Match[str]) -> bool:
        around = passage.text[found.start() - 1 : found.start()] + passage.text[found.end() :][:1]
        return around in ('""', "''", "“”") or passage.is_code(found.start())

    finds = islice(re.finditer(pattern, passage.text), _MOST_LOOKS)
    return next((found for found in finds if not is_quoted(found)), None)


def _garbled(batch: Batch) -> Iterator[Damage]:
    controlled = (batch.passages[at] for at in batch.encoded.holding(_CONTROLS))
    for passage in (*controlled, *batch.matching("\ufffd")):
        found = re.search(_BAD_CHARACTERS, passage.text)
        if not found or (set(found[0]) == {"\ufffd"} and _is_innocent(batch, passage, found)):
            continue
        yield passage.damage(f"it holds U+{ord(found[0][0]):04X}", *found.span())


def _debris(batch: Batch) -> Iterator[Damage]:
    """Random tokens close brackets that were never opened, and seldom stop before the limit."""
    for passage in batch.passages:
        text = passage.text
        if batch.is_cut(passage) and text.count(")") - text.count("(") >= _LEAST_STRAYS:
            strays = _stray_brackets(text)
            if len(strays) >= _LEAST_STRAYS:
                reason = f"{len(strays):,} brackets close that were never opened"
                yield passage.damage(reason, strays[0], strays[-1] + 1)


def _stray_brackets(text: str) -> list[int]:
    """Those that end an item's label, a shell pattern or a smiley do not count."""
    depth, strays = 0, []
    for bracket in re.finditer("[()]", text):
        if bracket[0] == "(" or depth:
            depth += 1 if bracket[0] == "(" else -1
        elif not _LABEL.search(text, max(0, bracket.start() - 40), bracket.start()):
            strays.append(bracket.start())
    return strays


def _is_innocent(batch: Batch, passage: Passage, found: re.Match[str]) -> bool:
    """The token limit can cut a character in two, and an answer can be about U+FFFD."""
    may_be_cut = batch.responses[passage.owner].finish_reason in ("length", None)
    last = found.end() == len(passage.text) and len(found[0]) <= 3
    return (may_be_cut and last) or bool(_ABOUT_ENCODING.search(passage.text))


def _special_tokens(batch: Batch) -> Iterator[Damage]:
    for passage in batch.matching(_SPECIAL):
        meant = batch.responses[passage.owner].raw or _ABOUT_TOKENS.search(passage.text)
        if not meant and (found := _unquoted(passage, _SPECIAL)):
            yield passage.damage(f"the special token {found[0]} leaked", *found.span())


def _mixed_scripts(batch: Batch) -> Iterator[Damage | None]:
    rare = pl.Series(batch.encoded.holding(_THEIR_FIRST_BYTES), dtype=pl.UInt32)
    if rare.is_empty():
        return
    suspects = batch.texts.gather(rare).to_frame("text")
    # A text in one or two scripts is not read in Python.
    scripts = pl.sum_horizontal(pl.col("text").str.contains(f"[{each}]") for each in _CLASSES)
    for at in rare.filter(suspects.select(scripts).to_series() >= _LEAST_GLUED_SCRIPTS):
        yield _salad(batch.passages[at])


def _salad(passage: Passage) -> Damage | None:
    """Scripts that follow one another with nothing to set them apart, or even within words."""
    text = passage.text
    recent: dict[int | None, int] = {}  # script to where it last began
    end = glued = 0
    for run in _RUN.finditer(text):
        start = run.start()
        if start - end > _NEAR or _APART.search(text, end, start):
            recent, glued = {}, 0
        glued += start == end and bool(recent)
        recent = {script: at for script, at in recent.items() if start - at <= 3 * _NEAR}
        recent[run.lastindex], end = start, run.end()
        enough = _LEAST_GLUED_SCRIPTS if glued >= 2 else _LEAST_SCRIPTS
        if len(recent) >= enough and not passage.is_code(start):
            reason = f"{len(recent)} scripts besides Latin run into one another"
            return passage.damage(reason, min(recent.values()), end)
        if len(recent) >= enough:
            return None
    return None


GARBLED = Detector("garbled", _garbled)
SPECIAL_TOKEN = Detector("special_token", _special_tokens)
DEBRIS = Detector("debris", _debris)
MIXED_SCRIPTS = Detector("mixed_scripts", _mixed_scripts)
