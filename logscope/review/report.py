"""The review as one file: the pages that have something to say, and the evidence they cite."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from logscope import __version__
from logscope.analyses.browsing.excerpts import excerpts
from logscope.errors import LogscopeError
from logscope.evidence import Evidence
from logscope.prose import Command
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.render.escaping import markdown
from logscope.render.html import Html, Target, stylesheet, tag
from logscope.render.markdown import as_markdown
from logscope.review.contents import PAGES, view_of
from logscope.review.focus import Focus, baseline
from logscope.review.issue import written_issue
from logscope.review.pages import logs
from logscope.review.redacting import checked, redactor_for
from logscope.store.snapshot import Snapshot

_MOST_QUOTED = 40
_QUOTED_CHARS = 700
_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
{title}<style>
body {{ font: 16px "Source Sans", system-ui, sans-serif; }}
body {{ max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
h2 {{ margin: 2.2rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid var(--line); }}
nav a {{ margin-right: 1rem; }}
:target > h3 {{ text-decoration: underline; }}
{style}</style></head>
<body class="review">{body}</body></html>
""")


class Quoted(NamedTuple):
    place: Evidence
    blocks: list[b.Block]


class Report(NamedTuple):
    title: str
    preamble: str
    pages: list[tuple[str, list[b.Block]]]
    evidence: list[Quoted]
    unquoted: list[b.Block]  # says how many cited lines are not in `evidence`
    run: str


def _gathered(store: Snapshot, focus: Focus, redact: bool, context: int) -> Report:
    """`context` is the number of lines quoted on each side of a piece of evidence."""
    pages = list(_pages(store, focus))
    other = baseline(store, focus)
    cited = cut(_cited(pages), _MOST_QUOTED, "cited line")
    return Report(
        f"Incident review: {focus.run}" + (f" against {other}" if other else ""),
        f"Made by logscope {__version__}."
        + (" Hosts, addresses, paths, prompts and responses are redacted." if redact else ""),
        pages,
        [_quoted(store, place, context) for place in cited.shown],
        cited.note,
        focus.run,
    )


def _pages(store: Snapshot, focus: Focus) -> Iterator[tuple[str, list[b.Block]]]:
    """A verdict that several pages show is given once."""
    given: set[tuple[str, str]] = set()
    for title, page in PAGES.items():
        blocks = []
        for block in page(store, focus):
            if not (isinstance(block, b.Card) and (block.title, block.subject) in given):
                blocks.append(block)
        given.update((c.title, c.subject) for c in blocks if isinstance(c, b.Card))
        if not isinstance(blocks[0], b.Absent):
            yield title, blocks


def _cited(pages: list[tuple[str, list[b.Block]]]) -> list[Evidence]:
    """Each place once; those in plain view come before those in folded detail."""
    blocks = [block for _, some in pages for block in some]
    places: dict[tuple[str, int], Evidence] = {}
    for place in b.cited(sorted(blocks, key=lambda block: isinstance(block, b.Folded))):
        places.setdefault(place[:2], place)
    return list(places.values())


def _quoted(store: Snapshot, place: Evidence, context: int) -> Quoted:
    found = excerpts(store, place, context)
    blocks: list[b.Block] = []
    for excerpt in found:
        if len(found) > 1:
            blocks.append(b.Paragraph(f"As it was in {excerpt.run}:", quiet=True))
        blocks += logs.quoted(excerpt, place, _QUOTED_CHARS)
    return Quoted(place, blocks)


def _as_html(found: Report) -> str:
    """It loads nothing and runs nothing."""
    anchors = {quoted.place[:2]: f"evidence-{at}" for at, quoted in enumerate(found.evidence, 1)}
    titles = {title.lower(): title for title, _ in found.pages}

    def address(target: Target) -> str | None:
        if isinstance(target, Evidence):
            anchor = anchors.get(target[:2])
        elif isinstance(target, b.LeftOut):
            anchor = None
        else:
            view = view_of(target) if isinstance(target, Command) else target.view
            own = view.get("run", found.run) == found.run or isinstance(target, Command)
            anchor = titles.get(view.get("page", "")) if own else None
        return anchor and f"#{anchor}"

    html, unlinked = Html(address), Html(lambda target: None)
    parts = {title: html.blocks(blocks) for title, blocks in found.pages}
    if found.evidence:
        parts["Evidence"] = Markup().join(
            tag("div", unlinked.blocks([b.Heading(b.plain(place)), *blocks]), id=anchors[place[:2]])
            for place, blocks in found.evidence
        ) + unlinked.blocks(found.unquoted)
    body = [
        tag("h1", found.title),
        tag("p", found.preamble, kind="quiet"),
        tag("nav", Markup(" ").join(tag("a", title, href=f"#{title}") for title in parts)),
        *(tag("h2", title, id=title) + content for title, content in parts.items()),
    ]
    title, style = tag("title", found.title), Markup(stylesheet())
    return str(_PAGE.format(title=title, style=style, body=Markup("\n").join(body)))


def _as_markdown(found: Report) -> str:
    parts = [f"# {markdown(found.title)}", markdown(found.preamble)]
    for title, blocks in found.pages:
        parts += [f"## {title}", as_markdown(blocks)]
    quotes = [x for place, blocks in found.evidence for x in (b.Paragraph(place), *blocks)]
    if quotes:
        folded = b.Folded("The lines that are cited", quotes)
        parts += ["## Evidence", as_markdown([folded, *found.unquoted])]
    return "\n\n".join(parts) + "\n"


def written(store: Snapshot, focus: Focus, html: bool, redact: bool, issue: bool = False) -> str:
    """Markdown quotes only the lines cited, to fit in a comment."""
    if issue and html:
        raise LogscopeError("An issue is Markdown. Name its file *.md, and ask for no HTML.")
    if issue:
        return written_issue(store, focus)
    found = _gathered(store, focus, redact, context=2 if html else 0)
    laid_out = _as_html if html else _as_markdown
    if not redact:
        return laid_out(found)
    redactor = redactor_for(store, found)
    return checked(laid_out(redactor.blocks(found)), html, redactor)


def wants_html(file: Path | None, issue: bool = False) -> bool:
    """Whether the file's name asks for HTML. Standard output gets Markdown."""
    if file is None:
        return False
    suffix = file.suffix.lower()
    if suffix in (".pdf", ".docx", ".png", ".json", ".csv"):
        raise LogscopeError(f"{file}: a report is HTML or Markdown. Name it *.html or *.md.")
    return suffix in (".html", ".htm") if issue else suffix not in (".md", ".markdown")


def save(text: str, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise LogscopeError(f"{file} cannot be written: {error.strerror}.") from None
