"""Takes the wrappers off each line, from the outside in."""

from collections.abc import Iterator, Sequence

import polars as pl
import regex

from logscope_parsers.reading import colours, rewriting
from logscope_parsers.reading.pieces import Piece
from logscope_parsers.wrappers import detection, known
from logscope_parsers.wrappers.envelopes import OPENING, unwrap_envelopes
from logscope_parsers.wrappers.fragments import FragmentedLine, join_fragments, masking_edits
from logscope_parsers.wrappers.headers import tag_by_headers
from logscope_parsers.wrappers.unknown_prefixes import unwrap_unknown

MAX_WRAPPERS = 12
MAX_PREFIX_BYTES = 4096
ADDED: dict[str, pl.DataType] = {
    "wrapper_ts": pl.Datetime("us"),  # in UTC
    "local_ts": pl.Datetime("us"),  # of a wrapper that names no zone, and perhaps no year
    "copies": pl.Int32(),
    "weight": pl.Int64(),
}
_HARD_SPACE = "\N{NO-BREAK SPACE}"
_LONGEST_PASTED_BYTES = 1000
_FOLD = "x across cluster]"
_FOLDED = r" ?\[repeated ([0-9]{1,9})x across cluster\](?: \(Ray deduplicates .*)?\s*$"


def unwrap(lines: pl.DataFrame, pieces: Sequence[Piece] = ()) -> pl.DataFrame:
    """Add `body` (the line without wrappers or colour), `tag` and the columns in `ADDED`.

    A tag is the names of the server, then in brackets those of one of its processes. Secrets that
    a search of the body alone would miss are masked here, in `text` too. The `pieces` that
    the lines came from make the search for colour cheaper.
    """
    text = lines.get_column("text")
    # Syslog spells ESC as #033, and does so from a server's first lines on.
    spelled = any(b"#033[" in piece.data[: 1 << 15] for piece in pieces)
    coloured = not pieces or spelled or _any_contains(pieces, b"\x1b")
    lines = lines.with_columns(body=_uncoloured(text) if coloured else text)
    if not pieces or _any_contains(pieces, _HARD_SPACE.encode()[-1:]):
        lines = lines.with_columns(_with_plain_spaces(pl.col("body")))
    wrapped = lines.select("row", "piece", "line_no", "body")
    done: list[pl.DataFrame] = []
    joined: list[FragmentedLine] = []
    for depth in range(MAX_WRAPPERS):
        layers = [_add_to_outer(layer) for layer in _outermost(wrapped) if layer.height]
        if not layers:
            done += [wrapped] * bool(depth)
            break
        unwrapped = _in_order(layers)
        if depth and unwrapped.height < wrapped.height:
            done.append(wrapped.join(unwrapped.select("row"), "row", "anti"))
        if "partial" in unwrapped.columns and unwrapped.get_column("partial").any():
            unwrapped, more = join_fragments(unwrapped)
            joined += more
        wrapped = unwrapped.drop("partial", "stream", strict=False)
        if "final" in wrapped.columns:
            done.append(wrapped.filter("final"))
            wrapped = wrapped.filter(pl.col("final").is_null()).drop("final")
    else:
        done.append(wrapped)
    lines = lines.with_columns(
        tag=pl.lit(""), **{name: pl.lit(None, dtype) for name, dtype in ADDED.items()}
    )
    if done:
        lines = _write_back(lines, _tagged(_in_order(done)), joined)
    lines = tag_by_headers(lines, pieces)
    return (
        _with_ray_counts(lines)
        if done or not pieces or _any_contains(pieces, _FOLD.encode())
        else lines
    )


def _any_contains(pieces: Sequence[Piece], text: bytes) -> bool:
    return any(text in piece.data for piece in pieces)


def _with_ray_counts(lines: pl.DataFrame) -> pl.DataFrame:
    """Read Ray's `[repeated Nx across cluster]`, even where a paste has lost Ray's prefix."""
    body = lines.get_column("body")
    if not body.str.contains(_FOLD, literal=True).any():
        return lines
    copies = body.str.extract(_FOLDED).cast(pl.Int32)
    return lines.with_columns(body=body.str.replace(_FOLDED, ""), copies=copies)


def _uncoloured(texts: pl.Series) -> pl.Series:
    coloured = texts.str.contains(r"\x1b\[|#033\[").arg_true()
    if len(coloured) * 2 > len(texts):
        return texts.str.replace_all(colours.COLOUR, "")
    plain = texts.gather(coloured).str.replace_all(colours.COLOUR, "")
    return texts.clone().scatter(coloured, plain) if len(plain) else texts


def _with_plain_spaces(text: pl.Expr) -> pl.Expr:
    """Replace the no-break spaces that wikis and chats paste. A long line's are likely a prompt's."""
    pasted = text.str.len_bytes() < _LONGEST_PASTED_BYTES
    return pl.when(pasted).then(text.str.replace_many([_HARD_SPACE], [" "])).otherwise(text)


def _in_order(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed").sort("row")


def _outermost(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Remove the outermost wrapper of each line that has one, and add the columns that it gives."""
    if lines.is_empty():
        return
    body = lines.get_column("body")
    if detection.has_wrapper(body):
        heads = body.str.extract(f"^(?:{detection.UNAMBIGUOUS})", 0)
        mine, lines = _split_by_head(lines, heads)
        yield from _unwrap_unambiguous(mine)
        if (opens := lines.get_column("body").str.contains(f"^{OPENING}")).any():
            for layer in unwrap_envelopes(lines if opens.all() else lines.filter(opens)):
                yield layer.with_columns(body=_uncoloured(layer.get_column("body")))
            lines = lines.filter(~opens)
        for wrapper in known.AMBIGUOUS:
            if lines.height and (proven := detection.proven_heads(wrapper, lines)) is not None:
                mine, lines = _split_by_head(lines, proven)
                yield from [wrapper.unwrap(mine)] if mine.height else []
        if lines.height * 2 < len(body):
            return
    if (custom := unwrap_unknown(lines)) is not None:
        yield custom


def _split_by_head(lines: pl.DataFrame, heads: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split the lines into those that have a prefix, added as `head`, and the others."""
    has = (heads.str.len_bytes() <= MAX_PREFIX_BYTES).fill_null(False)
    headed = lines.with_columns(head=heads)
    if has.all():
        return headed, lines.clear()
    return (headed.filter(has), lines.filter(~has)) if has.any() else (headed.clear(), lines)


def _unwrap_unambiguous(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Unwrap kind by kind. A text has few kinds, so the first line left tells which to try next."""
    untried = list(known.UNAMBIGUOUS)
    while lines.height:
        heads = lines.get_column("head")
        wrapper = next((one for one in untried if regex.fullmatch(one.whole, heads[0])), None)
        if wrapper is None:
            return
        untried.remove(wrapper)
        mine = heads.str.contains(f"^{wrapper.whole}$")
        if mine.all():
            yield wrapper.unwrap(lines)
            return
        if mine.any():
            yield wrapper.unwrap(lines.filter(mine))
        lines = lines.filter(~mine)


def _add_to_outer(layer: pl.DataFrame) -> pl.DataFrame:
    """Combine the columns of one wrapper with those of the wrappers around it."""
    have = set(layer.columns)
    columns: dict[str, pl.Expr] = {}
    for inner, outer in (("name", "tag"), ("part", "process")):
        if inner in have:
            both = pl.coalesce(pl.concat_str(outer, inner, separator=" "), outer, inner)
            columns[outer] = both if outer in have else pl.col(inner).cast(pl.String)
    if "time" in have:
        utc = layer.get_column("utc")
        for name, mine in (("wrapper_ts", utc), ("local_ts", ~utc)):
            if mine.any():  # the inner clock is nearer the writer
                time = pl.col("time") if mine.all() else pl.when(mine).then("time")
                columns[name] = pl.coalesce(time, name) if name in have else time
    if "exposed" in have:
        columns["suspect"] = pl.any_horizontal(sorted(have & {"exposed", "suspect"}))
    return layer.with_columns(**columns).drop(
        "name", "part", "time", "utc", "exposed", strict=False
    )


def _tagged(lines: pl.DataFrame) -> pl.DataFrame:
    tag = pl.lit("")
    if "tag" in lines.columns:
        tag = pl.lit(_without_brackets(lines.get_column("tag"))).fill_null("")
    if "process" in lines.columns:
        bracketed = pl.format("{} ({})", tag, "process").str.strip_prefix(" ")
        tag = pl.coalesce(bracketed, tag)
    return lines.with_columns(tag=tag)


def _without_brackets(names: pl.Series) -> pl.Series:
    """Remove brackets from server names, since in a tag they enclose the process."""
    if names.unique().str.contains(r"[()]| $").any():
        return names.str.replace_all("[()]", "").str.strip_chars_end()
    return names


def _write_back(
    lines: pl.DataFrame, unwrapped: pl.DataFrame, joined: list[FragmentedLine]
) -> pl.DataFrame:
    rows = unwrapped.get_column("row")
    columns = unwrapped.select(
        name for name in ("body", "tag", *ADDED) if name in unwrapped.columns
    )
    if unwrapped.height < lines.height:
        columns = pl.DataFrame(lines[c.name].clone().scatter(rows, c) for c in columns)
    lines = lines.with_columns(*columns)
    suspects = set(rows.filter(unwrapped["suspect"])) if "suspect" in unwrapped.columns else set()
    if edits := masking_edits(joined):
        texts = lines.get_column("text")
        edited = [rewriting.rewritten(texts[row], *edits[row]) for row in sorted(edits)]
        lines = lines.with_columns(texts.clone().scatter(sorted(edits), edited))
    if at := sorted(suspects | edits.keys()):
        lines = lines.with_columns(
            column.clone().scatter(at, list(map(rewriting.mask_line, column.gather(at))))
            for column in lines.select("text", "body", "tag")
        )
    return lines
