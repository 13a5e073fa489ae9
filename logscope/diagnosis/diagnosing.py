"""`diagnose`: every source's findings for each run, the first fault first."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from logscope.analyses.data_loss import SourceState, sources
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.classify import classifier
from logscope.analyses.incidents.first_fault import find_incidents
from logscope.analyses.incidents.signatures import Signature
from logscope.analyses.outcomes import RunEnd, run_end
from logscope.diagnosis.build_findings import FindingBuilder
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.sources import measured_events
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot
from logscope.store.window import Window

if TYPE_CHECKING:
    from logscope.ingestion.ingest import IngestProgress


class Diagnosis(NamedTuple):
    """One run's findings: its incidents, then what is missing, then advice."""

    run: str
    findings: list[Finding]
    end: RunEnd
    logs: int  # how many were read
    lines: int
    partly_read: tuple[SourceState, ...] = ()  # the logs whose unread text may hold a fault

    @property
    def incidents(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_incident]


def diagnose(
    store: Snapshot, runs: Sequence[str] = (), signatures: Sequence[str] = ()
) -> list[Diagnosis]:
    """Diagnose the runs named, or all. Failed ones come first. `signatures` are TOML files."""
    return _diagnose(store, runs, _own(signatures))


def diagnose_paths(
    paths: Iterable[str],
    runs: Sequence[str] = (),
    signatures: Sequence[str] = (),
    window: Window | None = None,
    warn: Callable[[str], None] = lambda message: None,
    progress: "IngestProgress | None" = None,
) -> list[Diagnosis]:
    """Diagnose files and folders, through a store that is removed again."""
    from logscope.ingestion.temporary import read_paths

    own = _own(signatures)
    return read_paths(paths, lambda store: _diagnose(store, runs, own), window, warn, progress)


def records(found: Iterable[Diagnosis]) -> list[dict[str, Any]]:
    """The public form. Each finding is followed by its echoes, which name it in `echo_of`."""
    return [
        one.to_dict() | {"echo_of": None if one is finding else finding.title}
        for diagnosis in found
        for finding in diagnosis.findings
        for one in (finding, *finding.echoes)
    ]


def _own(paths: Sequence[str]) -> list[Signature]:
    if not paths:
        return []
    from logscope.diagnosis.user_signatures import load

    return [signature for path in paths for signature in load(path)]


def _diagnose(store: Snapshot, runs: Sequence[str], own: Sequence[Signature]) -> list[Diagnosis]:
    found = []
    for arm in catalog(store).each(runs):
        incidents = find_incidents(classifier(store, own), arm, measured_events(store, arm))
        findings = FindingBuilder(store, arm).findings(incidents)
        logs = [log for run in arm.run_names for log in activity(store).logs(run)]
        files, lines = (
            {log.path for log in logs},
            sum(log.last_pos - log.first_pos + 1 for log in logs),
        )
        cut = tuple(one for one in sources(store, arm) if one.kind == "log" and one.error)
        found.append(Diagnosis(str(arm), findings, run_end(store, arm), len(files), lines, cut))
    return sorted(found, key=lambda diagnosis: not diagnosis.incidents)
