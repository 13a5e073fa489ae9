"""States what each source's grouping depends on, so that a commit can regroup only a few sources.

Wherever a step of grouping looks from one source to others, the others *hold* a key here, such as
("in", FOLDER), and the source *seeks* it. A set of sources is closed if no key is sought on one side
of its border and held on the other, at the same time. A closed set groups by itself exactly as it
does in the whole store. **A step that looks at other sources in a new way needs a key here.**

Some steps ask only whether there are others, as whether a folder holds several runs. Their keys are
*sampled*: a closed set has a few holders of each, and a source seeks all only if these do not
settle the question.
"""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import xxhash

from logscope.runs.grouping import boots as joining
from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.folders import ancestors, nearest_folder
from logscope.runs.grouping.model import BootDraft, FileSection, RunDraft
from logscope.runs.grouping.records import GroupingInput, Source
from logscope.runs.grouping.runs import EXCERPT_SLACK_S, PARTNERS, partner_scopes
from logscope.runs.grouping.shared_requests import request_ids, transfer_ids
from logscope.runs.names import place_among_siblings
from logscope.runs.stamps import stamps_in
from logscope_parsers.marks import Mark

HOLDS, SEEKS, SAMPLED = 1, 2, 4
_MUTUAL = HOLDS | SEEKS
_MANY_RUNS = 3  # no rule tells a folder with this many runs from one with more
_ALWAYS = (0, 1 << 62)
_Seconds = tuple[int, int]
_Key = tuple[object, ...]
_Entry = tuple[Source, int, _Key, _Seconds]


class Dependency(NamedTuple):
    """A row of `dependencies`."""

    source_id: int
    use: int
    key: int
    first_s: int
    last_s: int


def on_folders(sources: Iterable[Source]) -> list[Dependency]:
    """What is known of sources before they are grouped."""
    return _hashed((one, HOLDS | SAMPLED, ("in", one.folder), _ALWAYS) for one in sources)


def find_dependencies(
    records: GroupingInput,
    boots: list[BootDraft],
    rest: list[FileSection],
    runs: list[RunDraft],
    named: dict[int, str],
    unnamed_boots: list[BootDraft],
) -> list[Dependency]:
    """`runs` still have their provisional names. `named` is each source's stated or given name."""
    servers = {one.source_id: one.source for boot in boots for one in boot.sections}
    run_folders = {source.folder for source in records.sources if source.format == "run.toml"}
    entries = (
        _of_sources(records, servers),
        _of_servers(servers.values(), runs, named),
        (entry for boot in boots for entry in _of_boot(boot)),
        _of_partners(unnamed_boots, run_folders),
        _of_other_files(rest, servers, runs, named),
        (entry for run in runs for entry in _of_run(run)),
    )
    return [one for own in entries for one in _hashed(own)] + on_folders(records.sources)


def _hashed(entries: Iterable[_Entry]) -> list[Dependency]:
    """Keys that collide only make a commit regroup more."""
    return [
        Dependency(source.source_id, use, xxhash.xxh3_64_intdigest(repr(key).encode()) >> 1, *when)
        for source, use, key, when in entries
    ]


def _seconds(period: Period, slack_s: int = 0) -> _Seconds:
    ends = [(ts - datetime.min) // timedelta(seconds=1) for ts in period if ts]
    return (min(ends) - slack_s, max(ends) + slack_s + 1) if len(ends) == 2 else _ALWAYS


def _of_sources(records: GroupingInput, servers: dict[int, Source]) -> Iterator[_Entry]:
    by_id = {source.source_id: source for source in records.sources}
    for source in records.sources:
        folder = source.folder
        yield source, HOLDS, ("source", source.source_id), _ALWAYS
        yield source, _MUTUAL, ("log", folder, source.log_name), _ALWAYS
        use = HOLDS | SAMPLED if source.source_id in servers else HOLDS
        yield from ((source, use, ("below", above), _ALWAYS) for above in ancestors(folder))
        if source.repeats_source:
            yield source, SEEKS, ("source", source.repeats_source), _ALWAYS
        if source.kind == "settings":
            yield source, SEEKS, ("below", folder), _ALWAYS
            yield source, SEEKS, ("in", folder), _ALWAYS
    for override in records.user_overrides:
        if override.key is None:
            yield by_id[override.source_id], _MUTUAL, ("name", override.value), _ALWAYS
    for mark in records.marks:
        if mark.kind in (Mark.NAME, Mark.RUN):
            yield by_id[mark.source_id], _MUTUAL, ("name", mark.value), _ALWAYS
            yield by_id[mark.source_id], SEEKS, ("in", by_id[mark.source_id].folder), _ALWAYS


def _of_servers(
    servers: Iterable[Source], runs: list[RunDraft], named: dict[int, str]
) -> Iterator[_Entry]:
    """A folder's only run takes its name, and its only two servers may be joined."""
    plain = (run for run in runs if run.boots and not (run.fixed_name or run.earlier))
    firsts = (run.boots[0].primary.source for run in plain)
    runs_in = Counter(source.folder for source in firsts if source.source_id not in named)
    for source in servers:
        yield source, HOLDS, ("server in", source.folder), _ALWAYS
        yield from ((source, HOLDS | SAMPLED, key, _ALWAYS) for key in _filed_as(source))
        if runs_in[source.folder] < _MANY_RUNS:
            yield source, SEEKS, ("in", source.folder), _ALWAYS


def _filed_as(source: Source) -> tuple[_Key, _Key]:
    return ("place", place_among_siblings(source.path)), ("night", stamps_in(source.folder).masked)


def _of_boot(boot: BootDraft) -> Iterator[_Entry]:
    for section in boot.sections:
        source = section.source
        yield from ((source, HOLDS, ("id", one), _ALWAYS) for one in request_ids([section]))
        yield from ((source, _MUTUAL, ("id", one), _ALWAYS) for one in transfer_ids([section]))
        if section.started:
            yield from _of_node(section)
        if section.ranks and (when := _seconds(section.period)) != _ALWAYS:
            places = list(ancestors(source.path))
            yield from ((source, HOLDS, ("ranks below", place), when) for place in places[1:])
            if joining.lacks_rank_0(section) and not section.started:
                when = _seconds(section.period, joining.SILENT_NODE_S)
                yield source, SEEKS, ("ranks below", places[: joining.NODE_PLACES][-1]), when


def _of_node(section: FileSection) -> Iterator[_Entry]:
    """The nodes of a launch start together, on their own clocks or in UTC."""
    address, nodes, *_ = launch = joining.launch_key(section)
    if address and nodes > 1:
        first, last = _seconds(joining.starting(section), joining.NODES_START_WITHIN_S)
        for shift_s in {0, section.clock.utc_offset_s or 0}:
            yield section.source, _MUTUAL, ("launch", launch), (first - shift_s, last - shift_s)


def _of_partners(boots: list[BootDraft], run_folders: set[str]) -> Iterator[_Entry]:
    """A prefill or decode server depends on the other side as far as its nearest partner."""
    for role, partner in PARTNERS.items():
        scopes = partner_scopes(boots, role, run_folders)
        scope_of = {boot: scope for scope, own in scopes.items() for boot in own}
        for boot in (boot for boot in boots if boot.role == role):
            source, own = boot.primary.source, boot.primary.deployment.bootstrap_address
            yield source, SEEKS, ("in", source.folder), _ALWAYS
            if (when := _seconds(boot.period, EXCERPT_SLACK_S)) == _ALWAYS:
                continue
            for place in (*ancestors(source.path), ""):
                yield from ((source, HOLDS, (role, one, place), when) for one in {own, None})
            address, place = scope_of.get(boot, (None, ""))
            yield source, SEEKS, (partner, address, place), when
            if address != own:
                yield source, SEEKS, (partner, own, ""), when


def _of_other_files(
    rest: list[FileSection], servers: dict[int, Source], runs: list[RunDraft], named: dict[int, str]
) -> Iterator[_Entry]:
    served = {source.folder for source in servers.values()}
    filed = {key for source in servers.values() for key in _filed_as(source)}
    attached = {section for run in runs if run.boots for section in run.others}
    for section in rest:
        source, folder = section.source, section.source.folder
        yield from ((source, SEEKS, ("id", one), _ALWAYS) for one in request_ids([section]))
        if source.source_id in servers:
            continue
        yield source, SEEKS, ("in", folder), _ALWAYS
        if section.is_config_file:
            yield source, SEEKS, ("below", folder), _ALWAYS
        if folder and folder in served:
            continue
        nearest = nearest_folder(folder, served) or ""
        for above in (above for above in ancestors(folder) if len(above) >= len(nearest)):
            for kind in ("in", "siblings") if section.is_config_file else ("server in",):
                yield source, SEEKS, (kind, above), _ALWAYS
        if not (section.is_config_file or section in attached):
            yield source, _MUTUAL, ("siblings", posixpath.dirname(folder)), _ALWAYS
            for key in () if section.is_recognised else _filed_as(source):
                yield source, SAMPLED | (HOLDS if key in filed else _MUTUAL), key, _ALWAYS


def _of_run(run: RunDraft) -> Iterator[_Entry]:
    origin = run.origin
    first = origin.first_source
    for source in (*run.sources, *(section.source for section in run.config_files)):
        if source is not first:
            yield source, SEEKS, ("source", first.source_id), _ALWAYS
    yield first, _MUTUAL if run.fixed_name else HOLDS, ("name", origin.name), _ALWAYS
    folders = {section.source.folder for section in (*origin.sections, *run.sections)}
    if len(folders) > 1:
        yield from ((first, SEEKS, ("in", folder), _ALWAYS) for folder in folders)
        if not origin.named_after_file:  # no other server is seen below the folder that they share
            yield first, SEEKS, ("below", origin.base_folder), _ALWAYS
