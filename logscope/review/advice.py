"""Advice names commands. One that a page answers becomes a link, so the reader needs no terminal."""

import re

from logscope.review import blocks as b

_PAGES = {
    **{name: name for name in ("capture", "hangs", "corruption", "streams")},
    "diagnose": "overview",
    "diff": "compare",
    "throughput": "compare",
}
_VIEW = rf"logscope (?P<verb>{'|'.join(_PAGES)})(?: --run (?P<run>[\w.@-]*\w))?"
_COMMAND = re.compile(rf"`(?P<code>[^`]+)`|{_VIEW}(?=[.,]?$|[.,] )")


def advice(text: str) -> list[b.Inline]:
    words: list[b.Inline] = []
    done = 0
    for found in _COMMAND.finditer(text):
        words += [text[done : found.start()], _command(found["code"] or found[0])]
        done = found.end()
    return [word for word in (*words, text[done:]) if word]


def _command(text: str) -> b.Inline:
    if not (view := re.fullmatch(_VIEW, text)):
        return b.Code(text)
    run = {"run": view["run"]} if view["run"] else {}
    return b.Link(text, {"page": _PAGES[view["verb"]], **run})
