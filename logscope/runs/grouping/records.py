"""What grouping starts from: the stored rows that describe sources and boots."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from logscope.runs.grouping.folders import upload_number
from logscope_parsers.deferred import re_compile

_COMPRESSED = re_compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
# What logrotate, Docker, the kubelet and Python's handlers append to a rotated log.
_ROTATION = re_compile(r"(\.\d{1,3}|[.-]\d{4}-?\d\d-?\d\d([-_T]?[\d-]+)?|\.old)$")
_EXTENSION = re_compile(
    r"\.(log|txt|out|err|md|env|jsonl?|csv|tsv|sse|sqlite|pt\.trace\.json|sh)$", re.IGNORECASE
)
_JOBS_LOG = re_compile(
    r"(?!.*(?:smi|gpu|topo|env|pip|freeze|package|describe|event|sacct)).*\.(?:log|out|err)",
    re.IGNORECASE,
)
# Notes, templates and old copies of a file.
_NOT_IN_USE = re_compile(
    r"\.(md|markdown|rst|example|sample|template|bak|orig|disabled)$"
    r"|(^|[_. -])(notes?|readme|todo|ideas|plan)(\.txt)?$",
    re.IGNORECASE,
)


@dataclass
class Source:
    """A row of `sources`."""

    source_id: int
    path: str
    root: str | None
    kind: str = "log"
    format: str = "text"
    size: int = 0
    mtime_ns: int = 0
    current: bool = True
    head_digest: str = ""
    digest: str = ""
    text_bytes: int = 0
    lines: int = 0
    resume_line: int = 1
    reversed: bool = False
    first_ts: datetime | None = None
    last_ts: datetime | None = None
    repeats_source: int | None = None
    repeats_offset: int | None = None
    repeats_lines: int | None = None
    parser_version: int = 0
    masker_version: int = 0
    error: str | None = None
    former_paths: list[str] | None = None

    def move_to(self, path: str) -> None:
        """Links to the lines name the path, so the one that the source leaves is kept."""
        if path != self.path:
            self.former_paths, self.path = [*(self.former_paths or ()), self.path], path

    @property
    def upload(self) -> int | None:
        """The number of the upload that brought the file, if one did."""
        return upload_number(self.path)

    @property
    def is_superseded(self) -> bool:
        """Whether this is an old revision of a config file that applies to no boot so far."""
        return self.kind == "settings" and not self.current and self.last_ts is None

    @property
    def only_quotes_commands(self) -> bool:
        """Whether the file's name says that its commands and variables were not run."""
        return bool(_NOT_IN_USE.search(self.name))

    @property
    def lists_requirements(self) -> bool:
        """Whether the file's name says that its packages are wanted, and need not be installed."""
        return self.name.lower().startswith(("requirements", "constraints"))

    @property
    def is_named_as_a_jobs_log(self) -> bool:
        return bool(_JOBS_LOG.fullmatch(self.log_name))

    @property
    def modified(self) -> datetime:
        """The file's modification time, in UTC."""
        return datetime.fromtimestamp(self.mtime_ns / 1e9, UTC).replace(tzinfo=None)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def name(self) -> str:
        """The file's name, less compression."""
        return _COMPRESSED.sub("", posixpath.basename(self.path))

    @property
    def log_name(self) -> str:
        """The name that a log shares with its rotated files."""
        unrotated = _ROTATION.sub("", self.name)
        name = unrotated if _EXTENSION.search(unrotated) else self.name
        return "0.log" if re.fullmatch(r"\d\.log", name) and self._is_kubelet else name

    @property
    def rotation_order(self) -> tuple[str, int, int]:
        """A key that sorts a log's rotated files by their names, oldest first."""
        found = _ROTATION.search(self.name) if self.log_name != self.name else None
        suffix = found[0] if found else ""
        digits = re.sub(r"\D", "", suffix)
        base = self.name.removesuffix(suffix)
        if len(digits) > 3:  # a date
            return base, 0, int(digits.ljust(20, "0"))
        return base, 1, -int(digits or bool(suffix))

    @property
    def stem(self) -> str:
        return _EXTENSION.sub("", self.log_name).replace("<stdin>", "stdin") or self.name

    @property
    def _is_kubelet(self) -> bool:
        """Whether the path is `NAMESPACE_POD_UID/CONTAINER/`, where 1.log is the restart after
        0.log."""
        return posixpath.basename(posixpath.dirname(self.folder)).count("_") == 2

    def cite(self, line_no: int) -> int:
        """The number of a stored line in the file itself."""
        return self.lines + 1 - line_no if self.reversed else line_no


class UserOverride(NamedTuple):
    """A row of `choices`: a `--set KEY=VALUE`, or a `--run VALUE` if `key` is None."""

    source_id: int
    from_line: int
    key: str | None
    value: str


class WriterSummary(NamedTuple):
    """A row of `stretches`: one writer's lines in one piece, between two start or ready marks."""

    source_id: int
    tag: str
    line_no: int
    last_line: int
    ts: datetime | None
    last_ts: datetime | None
    dated_ts: datetime | None
    utc_offset_s: int | None
    engine: str | None
    role: str | None
    ranks: list[str]
    activity: int | None
    records: int | None
    request_ids: list[str] | None = None
    transfer_ids: list[str] | None = None


class BootMark(NamedTuple):
    source_id: int
    tag: str
    line_no: int
    ts: datetime | None
    rank: str | None
    kind: str
    value: str
    engine: str | None


class SettingsRecord(NamedTuple):
    """The settings that one log record states. A server's arguments are hundreds."""

    source_id: int
    tag: str
    line_no: int
    origin: str
    values: dict[str, str]

    @property
    def sets_variables(self) -> bool:
        """Whether the record is a line of a shell that only sets or unsets variables."""
        return self.origin == "launch" and all(map(str.isupper, self.values))


class GroupingInput(NamedTuple):
    """All that grouping reads. Summaries, marks and settings are in line order."""

    sources: list[Source]
    user_overrides: list[UserOverride]
    summaries: list[WriterSummary]
    marks: list[BootMark]
    settings: list[SettingsRecord]


def given_run_names(user_overrides: Iterable[UserOverride]) -> dict[int, str]:
    """The last `--run` that was given for each source."""
    return {given.source_id: given.value for given in user_overrides if given.key is None}


def merged(settings: Iterable[SettingsRecord]) -> dict[str, str]:
    """The last value that is stated for each key."""
    values: dict[str, str] = {}
    for record in settings:
        values |= record.values
    return values
