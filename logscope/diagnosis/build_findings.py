"""Puts a run's incidents into words: each first fault, its echoes beneath it, and then advice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import (
    HANG,
    LINE,
    MEASURED,
    Event,
    measured,
    seconds_between,
)
from logscope.analyses.incidents.fingerprints import fingerprint
from logscope.analyses.incidents.first_fault import RunIncidents
from logscope.analyses.incidents.hangs.values import Hang, State
from logscope.analyses.incidents.incident import FailedTransfers, Incident, RouterErrors
from logscope.analyses.incidents.signatures import built_in
from logscope.analyses.incidents.stored_lines import text_at
from logscope.diagnosis.exceptions import described, exception_title, suggestion
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.templates import fill
from logscope.runs.catalog import Arm
from logscope.runs.flags import Flags, flags
from logscope.sentences import hangs as hang_sentences
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration, listing, shortened
from logscope_parsers.event_kinds import Kind

_MOST_CITED = 4
_MOST_OUTLIVED = 3  # kinds of exception that a server outlived
_NOTABLE_IDLE_S = 30


class FindingBuilder:
    """Builds the findings of one arm."""

    def __init__(self, store: Snapshot, arm: Arm) -> None:
        self._store, self._arm = store, arm

    def findings(self, found: RunIncidents) -> list[Finding]:
        advice = [*map(self.of_incident, found.stalls), *self._advice(found.other_events)]
        advice.sort(key=lambda finding: finding.role == "note")
        return [*map(self.of_incident, found.incidents), *advice]

    def of_incident(self, incident: Incident) -> Finding:
        root, hang = incident.root, incident.hang
        told = (event for event in incident.events if event.signature and event.role != "note")
        groups = grouped(told, _echo_key)
        same = [event for event in groups.pop(_echo_key(root), []) if event is not root]
        finding = self._of_events([root, *same])
        details = [*_transfer_details(incident.transfers), *finding.details]
        if hang and root.kind == HANG:
            finding = replace(finding, title=_hang_title(finding.title, hang))
            details = [hang_sentences.answer(hang)] if hang.state == State.HUNG else []
            details += [*hang_sentences.details(hang), *finding.details]
        elif root.kind != MEASURED:
            if hang and hang.state == State.HUNG and all(e.kind != HANG for e in incident.events):
                details = [*hang_sentences.details(hang), *details]
            details += self._circumstances(incident)
        if errors := incident.router_errors:
            details.insert(0, _router_detail(errors))
            finding = replace(finding, evidence=(*finding.evidence, errors.first))
        echoes = [self._echo(events, hang) for events in groups.values()]
        echoes += self._folded_by_ray(incident)
        return _with_repeats(
            replace(finding, details=tuple(details), echoes=tuple(echoes)), incident
        )

    def _of_events(self, events: Sequence[Event], explain: bool = True) -> Finding:
        """One finding for events of one signature. `explain` adds what the signature means."""
        first = events[0]
        signature = first.signature
        assert signature
        boot = activity(self._store).boot(first.boot_id)
        values: dict[str, object] = {
            "run": str(self._arm),
            "rank": first.rank,
            "phase": first.phase,
            "suggestion": first.traceback and suggestion(first.traceback),
        }
        values |= {**first.fields, **first.values}

        @cache
        def run_flags() -> Flags:
            return flags(self._store, self._arm, boot, first.engine)

        def filled(text: str) -> str:
            return fill(text, run_flags, values) if signature.template else text

        texts = (*signature.details, signature.meaning if explain else "")
        if first.kind in (MEASURED, HANG):
            evidence = first.evidence
        else:
            evidence = tuple(dict.fromkeys(event.cite() for event in events))[:_MOST_CITED]
        finding = Finding(
            run=str(self._arm),
            title=filled(signature.title),
            role=signature.role,
            quote=self._quote(first),
            evidence=evidence,
            next_step=filled(signature.next_step),
            certainty=signature.certainty,
            signature=signature.id,
            reason=signature.name,
            fingerprint=fingerprint(first),
            details=(*_record_details(events), *filter(None, map(filled, texts))),
            ts=first.ts,
        )
        if first.kind not in (MEASURED, HANG):
            finding = described(finding, first, activity(self._store), run_flags)
        if first.role == "cause" and first.rank:
            return replace(finding, title=f"{finding.title} ({first.rank})")
        return finding

    def _quote(self, event: Event) -> str:
        if event.kind == MEASURED and event.message:
            return event.message
        return shortened(event.message or text_at(self._store, self._arm.run_names, event.cite()))

    def _echo(self, events: Sequence[Event], hang: Hang | None) -> Finding:
        """Whatever the events would be alone, after the first fault they are a consequence."""
        if events[0].role == "gap":
            return self._of_events(events)
        finding = self._of_events(events, explain=False)
        if hang and events[0].kind == HANG:
            generic = built_in()["hang"]
            title = _hang_title(hang_sentences.extent(hang), hang)
            details = tuple(hang_sentences.details(hang))
            finding = replace(
                finding, signature=generic.id, reason=generic.name, title=title, details=details
            )
        return replace(finding, role="symptom", next_step="Start from the first fault.")

    def _circumstances(self, incident: Incident) -> Iterator[str]:
        root, servers = incident.root, activity(self._store)
        work = servers.last_work(root.run, root.boot_id)
        idle_s = seconds_between(work and work.work_ts, root.ts) or 0
        if not incident.stopped and root.outlived and root.fatal:
            yield "Work was logged later: the server was restarted, or only a part of it had failed."
        elif not incident.stopped:
            yield "The server went on." if root.outlived else "Nothing shows that a server stopped."
        elif servers.is_starting(root.run, root.boot_id):
            yield "The server never became ready."
        elif heartbeat := root.fields.get("last_heartbeat"):
            yield f"The last heartbeat was at {heartbeat}."
        elif idle_s >= _NOTABLE_IDLE_S:
            yield f"The last work was logged {duration(idle_s)} earlier."

    def _folded_by_ray(self, incident: Incident) -> Iterator[Finding]:
        if folded := incident.folded_by_ray:
            quote = f"{shortened(folded.message)} [repeated {folded.copies}x across cluster]"
            gap = measured("ray-folded-lines", folded.run, [folded.cite()], folded.ts, quote=quote)
            yield self._of_events([gap])

    def _advice(self, events: Sequence[Event]) -> Iterator[Finding]:
        """Notes, gaps, and errors that stopped nothing."""
        notes = [e for e in events if e.role in ("note", "gap") and e.when != "echo"]
        logged = grouped((note for note in notes if note.kind != MEASURED), _echo_key)
        yield from map(self._of_events, logged.values())
        errors = grouped(filter(_is_worth_a_note, events), lambda e: e.fields.get("type", e.kind))
        for number, alike in enumerate(list(errors.values())[:_MOST_OUTLIVED], 1):
            finding = self._of_events(alike, explain=False)
            outcome = "The server outlived" if alike[-1].outlived else "No stop is traced to"
            what = finding.title
            if alike[0].traceback and "type" in alike[0].fields:
                what = exception_title(alike[0].traceback)
            step = "If requests failed or were slow at that time, start here."
            if number == _MOST_OUTLIVED and (rest := len(errors) - number):
                what += f" (and {count(rest, 'more kind')} of error, in the table `events`)"
            yield replace(finding, title=f"{outcome} this: {what}", role="note", next_step=step)
        yield from (self._of_events([note]) for note in notes if note.kind == MEASURED)


def _is_worth_a_note(event: Event) -> bool:
    """Whether it is an error that is neither a start-up's noise nor a known echo."""
    is_error = event.kind in (Kind.EXCEPTION, Kind.HEALTH_FAILED, LINE)
    noise = (event.warm_up and event.outlived) or (event.when == "echo" and event.specific)
    return is_error and event.role not in (None, "note", "gap") and not noise


def _echo_key(event: Event) -> object:
    """Events of one signature are one finding, but unknown exceptions go by their type."""
    unknown = event.role == "cause" and not event.specific
    name = event.signature and event.signature.name
    return name, event.kind == HANG, event.fields.get("type") if unknown else None


def _record_details(events: Sequence[Event]) -> Iterator[str]:
    if (records := sum(event.records + event.copies for event in events)) > 1:
        writers = list(dict.fromkeys(event.writer for event in events if event.writer))
        yield f"Logged {records:,} times" + (f", by {listing(writers)}." if writers else ".")


def _router_detail(errors: RouterErrors) -> str:
    return (
        f"The router failed {errors.failed:,} of the {count(errors.answered, 'request')} that it "
        f"answered from {errors.start:%H:%M:%S} to {errors.end:%H:%M:%S}."
    )


def _transfer_details(totals: Sequence[FailedTransfers]) -> Iterator[str]:
    requests, lines = sum(row.requests for row in totals), sum(row.lines for row in totals)
    if lines:
        yield f"{count(requests, 'request')} failed, in {count(lines, 'line')}."
    if joined := sum(row.joined for row in totals):
        yield f"Both sides logged {joined:,} of them."
        skew_s = next((row.skew_s for row in totals if row.skew_s is not None), 0)
        if abs(skew_s) >= 1:
            way = "behind" if skew_s < 0 else "ahead"
            yield f"By those, the decode side's clock is about {duration(abs(skew_s))} {way}."


def _hang_title(title: str, hang: Hang) -> str:
    if hang.state != State.HUNG:
        # Stacks alone do not prove a hang, but they do show where the ranks stood.
        apart = len(hang.stacks) > 1 and all(group.in_collective for group in hang.stacks)
        return hang_sentences.extent(hang) + (", in different collectives" if apart else "")
    if not hang.suspects:
        return title
    labels = [one.label for one in hang.firings if one.rank in hang.suspects and one.label]
    label = f" ({labels[0]})" if len(hang.suspects) == len(labels) == 1 else ""
    return f"{title}: suspect {hang_sentences.named(hang.suspects)}{label}"


def _with_repeats(finding: Finding, incident: Incident) -> Finding:
    if not (repeats := incident.repeats):
        return finding
    boots = {one.root.boot_id for one in (incident, *repeats)}
    times = count(len(boots), "boot") if len(boots) > 1 else count(len(repeats) + 1, "time")
    again = (one.root.cite("again") for one in repeats[:_MOST_CITED])
    title = f"{finding.title} ({times}, the same error)"
    return replace(finding, title=title, evidence=(*finding.evidence, *again))
