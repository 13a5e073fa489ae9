"""Blocks as HTML. `Markup.format` escapes all that is put into it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from markupsafe import Markup

from logscope.evidence import Evidence
from logscope.prose import Code, Command, Prose
from logscope.render import blocks as b
from logscope.render.charts.style import svg
from logscope.render.escaping import printable

Target = Evidence | Command | b.Link | b.LeftOut  # what a link may lead to
_SIGNS = {b.Tone.GOOD: "✓ ", b.Tone.BAD: "✕ ", b.Tone.UNSURE: "? ", b.Tone.PLAIN: ""}


def stylesheet() -> str:
    return Path(__file__).with_name("review.css").read_text(encoding="utf-8")


def tag(name: str, content: object, **attributes: object) -> Markup:
    """`kind` is the class. Attributes that are empty are left out."""
    stated = Markup().join(
        Markup(' {}="{}"').format("class" if key == "kind" else key, printable(value))
        for key, value in attributes.items()
        if value
    )
    inner = content if isinstance(content, Markup) else printable(content)
    return Markup("<{0}{1}>{2}</{0}>").format(name, stated, inner)


class Html:
    def __init__(self, address: Callable[[Target], str | None]) -> None:
        """`address` says where a link leads; None leaves it as text."""
        self._address = address

    def blocks(self, blocks: Iterable[b.Block]) -> Markup:
        return Markup("\n").join(map(self._block, blocks))

    def _block(self, block: b.Block) -> Markup:
        match block:
            case b.Answer(words, tone):
                return tag("p", self._words(words), kind=f"answer {tone}")
            case b.Absent(text, step):
                return self._block(b.Answer(text)) + tag("p", self._words(step))
            case b.Heading(text):
                return tag("h3", text)
            case b.Paragraph(words, quiet):
                return tag("p", self._words(words), kind=quiet and "quiet")
            case b.Quote(words):
                return tag("div", self._words(words), kind="quote")
            case b.Fields(rows):
                items = (
                    tag("dt", label) + tag("dd", Markup("\n").join(map(self._words, lines)))
                    for label, lines in b.by_label(rows)
                )
                return tag("dl", listed) if (listed := Markup().join(items)) else listed
            case b.Card():
                return self._card(block)
            case b.Table():
                return self._table(block)
            case b.Chart(description, draw, rows):
                return tag("figure", Markup(svg(draw, rows)), role="img", title=description)
            case b.Folded(title, blocks, is_open):
                return tag("details", tag("summary", title) + self.blocks(blocks), open=is_open)

    def _card(self, card: b.Card) -> Markup:
        head = (
            self._words(card.badge) + tag("b", card.title) + tag("span", card.subject, kind="quiet")
        )
        body = self.blocks(card.body)
        return tag("div", tag("div", head, kind="head") + body, kind=f"card {card.badge.tone}")

    def _table(self, table: b.Table) -> Markup:
        numeric = table.flush_right
        paths = {v.path for row in table.rows for v in row if isinstance(v, Evidence)}
        # Beside log text, room is short: a file's name will do unless two files share it.
        folder = table.style != b.Style.CODE or len(
            {path.rpartition("/")[2] for path in paths}
        ) < len(paths)

        def line(name: str, cells: Iterable[b.Cell]) -> Markup:
            texts = (f"{v:,}" if isinstance(v, int) else v or "" for v in cells)
            tagged = (
                tag(name, self._words(text, folder), kind=at in numeric and "number")
                for at, text in enumerate(texts)
            )
            return tag("tr", Markup().join(tagged))

        # A long setting's name may break after an underscore.
        names = line("th", table.header).replace("_", Markup("_<wbr>"))
        head = tag("thead", names) if table.header else Markup()
        body = tag("tbody", Markup().join(line("td", row) for row in table.rows))
        return tag("div", tag("table", head + body, kind=table.style), kind="scroll")

    def _words(self, words: b.Words, folder: bool = True) -> Markup:
        match words:
            case list() | Prose():
                return Markup().join(map(self._words, b.inlines(words)))
            case b.Marked(text) | b.Private(text, True) if text:
                return tag("mark", text)
            case Command() if self._address(words):
                return self._link(str(words), words)
            case Command():
                return tag("code", str(words))
            case Code(text):
                return tag("code", text)
            case b.Quiet(text):
                return tag("span", text, kind="quiet")
            case b.Marked(text) | b.Private(text):
                return self._words(text)
            case b.Badge(text, tone):
                return tag("span", _SIGNS[tone] + text, kind=f"badge {tone}")
            case b.Link(text, _, b.Tone() as tone, hint):
                address = self._address(words)
                name = "a" if address else "span"
                return tag(name, text, href=address, kind=f"cell {tone}", title=hint)
            case b.Link(text):
                return self._link(text, words)
            case b.LeftOut() if self._address(words):
                return self._words(f"{words.text} ") + self._link(f"Show all {words.plural}", words)
            case b.LeftOut():
                return self._words([f"{words.text} ", Command(("report", "--all")), " lists them."])
            case Evidence(note=note):
                link = self._link(b.place_name(words, folder), words)
                return link + (f" ({printable(note)})" if note else "")
            case _:
                return Markup.escape(printable(words))

    def _link(self, text: str, target: Target) -> Markup:
        address = self._address(target)
        path = isinstance(target, Evidence) and target.path
        return tag(
            "a" if address else "span", text, href=address, kind=path and "place", title=path
        )
