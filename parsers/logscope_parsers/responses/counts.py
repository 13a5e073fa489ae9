"""A table of counts: each row is an experiment, with `trials`, `corrupt`, and its config."""

import re
from collections.abc import Iterator

from logscope_parsers.engines.rows import mark, settings
from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark
from logscope_parsers.reading.masking import mask
from logscope_parsers.responses import values
from logscope_parsers.responses.records import Record
from logscope_parsers.settings.run_file import flatten

MAX_ROWS = 100_000
_NAMES = ("run", "experiment", "name")
# Results and remarks differ in every row. As config, they would be confounded with everything.
_NOT_CONFIG = re.compile(
    r"trials|corrupt|clean|errors?|synthetic|id|index|#|unnamed.*|notes?|comments?|remarks?"
    r"|description|date|time|timestamp|result|verdict|(corrupt(ion)?_)?(rate|ratio|pct|percent|%)"
    r"|(output_)?throughput|(output_)?tok(ens)?(_per_|/|_)s(ec)?|tps|(duration|elapsed)(_\(?[a-z]+\)?)?"
    r"|((mean|median|avg|p\d\d)_)?(latency|ttft|itl|tpot)(_\(?m?s\)?)?|failed|passed|ok|status|outcome"
    r"|(start(ed)?|end(ed)?|finished|created)(_at|_time)?|when|who|owner|author|link|ticket|log(_file)?"
    r"|repeat|rep|replicate|attempt|(%|pct|percent)_corrupt|",
    re.IGNORECASE,
)


def is_count(record: Record) -> bool:
    return "trials" in record and "corrupt" in record


def is_total(name: str) -> bool:
    """Whether a row of this name sums up the others."""
    return name.strip(" :").lower() in ("total", "totals", "grand total")


class Counts:
    """Gathers the rows, since a run's name depends on the others."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self._rows: list[tuple[int, str, dict[str, str], Record]] = []
        self._spellings: dict[tuple[str, str], str] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, record: Record, line_no: int) -> None:
        """Raises ValueError if its counts are not counts."""
        key = next((key for key in _NAMES if key in record), None)
        name = mask((key and values.text(record[key]) or "").strip())
        if is_total(name):
            return
        trials, corrupt = values.whole(record["trials"]), values.whole(record["corrupt"])
        if trials is None or corrupt is None or corrupt > trials:
            raise ValueError(
                f"corrupt is {str(record['corrupt'])[:20]!r} and trials is "
                f"{str(record['trials'])[:20]!r}: write whole numbers, corrupt no more than trials"
            )
        stated = {k: v for k, v in record.items() if k != key and not _NOT_CONFIG.fullmatch(k)}
        stated |= values.mapping(stated.pop("config")) if type(stated.get("config")) is dict else {}
        config = {
            key: self._spellings.setdefault((key, value.strip().lower()), value.strip())
            for key, value in flatten({k: v for k, v in stated.items() if v is not None})
            if value.strip()
        }
        counted = {
            "kind": "count",
            "trials": trials,
            "corrupt": corrupt,
            "labelled": True,
            "concurrency": values.whole(config.get("concurrency")),
            "model": mask(config["model"]) if "model" in config else None,
        }
        self._rows.append((line_no, name, config, counted))

    def rows(self) -> Iterator[Row]:
        """Rows of one name and config add up. Unnamed rows of one config stay with their folder."""
        runs: dict[str, dict[frozenset[tuple[str, str]], str]] = {}
        varied = len({(name, frozenset(config.items())) for _, name, config, _ in self._rows}) > 1
        for item, (line_no, name, config, counted) in enumerate(self._rows):
            namesakes, key = runs.setdefault(name, {}), frozenset(config.items())
            made: list[Row] = [("responses", counted)]
            if key not in namesakes:
                namesakes[key] = self._name(name, len(namesakes) + 1) if name or varied else ""
                made += settings(config, "table")
                made += [mark(Mark.RUN, namesakes[key])] if namesakes[key] else []
            place = {"line_no": line_no, "item": item, "tag": namesakes[key]}
            yield from ((table, row | place) for table, row in made)

    def _name(self, name: str, number: int) -> str:
        if not name:
            return f"{self._stem}-{number}"
        return name if number == 1 else f"{name}#{number}"
