"""Reads a run's events, and says whether each alone shows a failure."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from logscope.analyses.by_run import in_arm
from logscope.analyses.incidents import last_lines, stored_lines
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import Event, seconds_between, stored_events
from logscope.analyses.incidents.matching import is_of_a_request, with_signature
from logscope.analyses.incidents.pauses import Pauses
from logscope.analyses.incidents.signatures import Signature, ranked
from logscope.analyses.incidents.signatures.literals import any_of
from logscope.analyses.incidents.stored_frames import frames_of
from logscope.runs.catalog import Arm, Boot, catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import DEATHS, ROUTINE, WAITS, Kind
from logscope_parsers.marks import LOAD_COMMAND
from logscope_parsers.ranks import rank_in_file_name

CLOSE_S = 60  # what a dying server still logs comes within this time...
CLOSE_LINES = 500  # ...and within this many lines
_STARTING_WAITS = 3  # fewer waits for the workers are usual while a server loads and compiles
_ANSWERED_REQUEST = re.compile(r' HTTP/[0-9.]+" [234][0-9]{2}\b')
_REFUSED_REQUEST = re.compile(r' HTTP/[0-9.]+" 4[0-9]{2}\b')
_ROTATION = re.compile(r"\.[0-9]+$")
_STREAM = re.compile(r"(?:[-_.]?\b(?:(?:std)?(?:out|err)|log|txt))+$")
_NUMBER = re.compile(r"(?<=[a-z])[-_.]?[0-9]{1,2}$")
_ANSWER_LINES = 100  # from the start of a request's traceback to its answer
_STEPS_OF_GOING_ON = 3
_APART = (*ROUTINE, Kind.SURROUNDINGS)  # other modules read these


class Classifier:
    """Reads a store's events with one set of signatures. `classifier(store)` gives it."""

    def __init__(self, store: Snapshot, own: tuple[Signature, ...]) -> None:
        self.store, self.activity = store, activity(store)
        self._own = own
        self._of_run: dict[str, dict[int | None, list[Event]]] = {}

    @cached_property
    def _may_be_known(self) -> Callable[[str], bool]:
        """A healthy log may have no line to test, and then no signature is loaded."""
        return any_of(p for one in ranked(self._own, "line") for p in one.patterns)

    def by_boot(self, run: str) -> dict[int | None, list[Event]]:
        """The run's events with their signatures, less the routine ones."""
        if run not in self._of_run:
            notable = [one for one in stored_events(self.store, run) if one.kind not in _APART]
            frames = frames_of(self.store, notable)
            notable = [self._in_phase(replace(one, frames=frames.get(one, ()))) for one in notable]
            self._of_run[run] = grouped(map(self._classified, notable), lambda one: one.boot_id)
        return self._of_run[run]

    def events(self, arm: Arm) -> list[Event]:
        """The arm's events, and the lines that a signature matches. Waits in a pause are left out."""
        parsed = in_arm(self.store, arm, _parsed_events, self)
        known = {_signature_in_log(event) for event in parsed}
        matching = in_arm(self.store, arm, _known_lines, self)
        lines = [event for event in matching if _signature_in_log(event) not in known]
        found = (*lines, *(event for event in parsed if not self._waits_in_a_pause(event)))
        return [event for event in found if not _is_a_persons_sentence(event)]

    def shows_failure(self, event: Event) -> bool:
        """Whether the event is enough to start an incident. Transfers are judged apart."""
        if event.role in (None, "note", "gap") or event.is_transfer:
            return False
        if _ROTATION.sub("", event.path) in self.store.cached(_outputs_of_loads):
            return False  # the load's own error, such as a trainer's, did not stop the server
        if event.when == "last" and event.kind in DEATHS:  # a signature only says why it died
            return not event.outlived
        if event.when == "last":
            return event.kind == Kind.EXCEPTION and not event.outlived and self._ends_the_log(event)
        if event.when != "stopped":
            return event.when == "always"
        if event.outlived:
            return False
        if event.kind == Kind.NCCL_WARNING:
            return event.role in ("cause", "locator")
        if event.kind in WAITS:
            if not self.activity.is_starting(event.run, event.boot_id):
                return True
            lines = last_lines.last_lines(self.store, event.run, event.boot_id)
            return event.records >= _STARTING_WAITS and lines.ends_waiting
        if event.kind != Kind.EXCEPTION:
            return True
        if event.role == "cause" and not event.specific:
            return self._ends_the_log(event)
        return not (self._is_of_one_request(event) or self._was_handled_in_start_up(event))

    def was_handled(self, event: Event) -> bool:
        """Whether it was caught, and the server then went on working or starting."""
        worked_after = (self.activity.log_of(event).work_pos or 0) > event.last_pos
        return (event.caught and worked_after) or self._was_handled_in_start_up(event)

    def start_up_went_on(self, event: Event) -> bool:
        """Whether the event came during start-up, and further steps of that start-up followed."""
        boot = self.activity.boot(event.boot_id)
        if (
            event.fatal
            or self.activity.last_work(event.run, event.boot_id)
            or (boot and boot.ready_ts)
        ):
            return False
        lines = last_lines.last_lines(self.store, event.run, event.boot_id)
        return lines.steps_after(event, any_rank=event.kind in WAITS) >= _STEPS_OF_GOING_ON

    def is_usual(self, event: Event) -> bool:
        """Whether a server of this run, or of another run of its model, outlived the same words."""
        models = frozenset(catalog(self.store).arm(event.run).models)
        if event.wording in self.store.cached(_outlived, self, event.run):
            return True
        return event.wording in self.store.cached(_outlived_by_models, self, models)

    def _in_phase(self, event: Event) -> Event:
        """The frames tell the phase. Where they do not, the state of the boot does."""
        if event.traceback and event.traceback.phase:
            return replace(event, phase=event.traceback.phase)
        if event.warm_up or self.activity.is_starting(event.run, event.boot_id):
            return replace(event, phase="starting")
        boot = self.activity.boot(event.boot_id)
        served = (boot and boot.ready_ts) or self.activity.last_work(event.run, event.boot_id)
        return replace(event, phase="serving") if served else event

    def _classified(self, event: Event) -> Event:
        event = with_signature(event, self._own)
        return replace(event, outlived=self.activity.worked_after(event))

    def known_lines(self, run: str) -> list[Event]:
        """A signature without `kinds` also matches raw lines.

        The user's are looked for in every line. The built-in ones are looked for only after each
        server's last work, so that their cost does not grow with the log.
        """
        lines = [
            line
            for signature in self._own
            if not signature.kinds
            for line in self.store.cached(_lines_matching, signature.pattern).get(run, [])
        ]
        for of_boot in last_lines.by_boot(self.store, run).values():
            lines += [one for one in of_boot.unexplained if self._may_be_known(one.message)]
        distinct = grouped(lines, lambda line: (line.source_id, line.first_pos)).values()
        phased = (self._in_phase(one) for one, *_ in distinct)
        return [
            self._classified(line) for line in phased if with_signature(line, self._own).signature
        ]

    def _was_handled_in_start_up(self, event: Event) -> bool:
        """Whether the line above the traceback reports the error, and the start-up then went on."""
        if not event.caught:
            return False
        if phrase("dismissive_header").search(event.header):
            return self._is_followed_by(event, phrase("logger_line"))
        return bool(phrase("trouble_line").search(event.header)) and self.start_up_went_on(event)

    def _is_of_one_request(self, event: Event) -> bool:
        """Whether the exception failed a request, and not the server."""
        if event.fatal:
            return False
        refused = self._is_followed_by(event, _REFUSED_REQUEST, _ANSWER_LINES)
        return refused or is_of_a_request(event)

    def _is_raised_by_a_client(self, event: Event) -> bool:
        """Whether a load generator or a test raised it, in a run that has the server's own log."""
        if event.rank or rank_in_file_name(event.path) is not None:
            return False
        boots = catalog(self.store).arm(event.run).boots
        if event.boot_id is None and not _is_of_a_server(event, boots):
            return bool(boots)
        return bool(phrase("client_frame").search(event.fields.get("where", "")))

    def _ends_the_log(self, event: Event) -> bool:
        """Whether the server's log ends with this exception, so that it may be what stopped it."""
        boot, log = self.activity.boot(event.boot_id), self.activity.log_of(event)
        went_on = log.work_pos and (event.caught or log.work_pos > event.last_pos)
        if went_on or self._is_raised_by_a_client(event):
            return False
        return (
            # Without a frame, unknown words may be only a mention of an exception.
            ("where" in event.fields or event.specific)
            and (seconds_between(event.last_ts, boot.last_ts if boot else None) or 0) <= CLOSE_S
            and log.last_pos - event.last_pos <= CLOSE_LINES
            and not self.was_handled(event)
            and not self._is_followed_by(event, _ANSWERED_REQUEST)
        )

    def _is_followed_by(
        self, event: Event, pattern: re.Pattern[str], lines: int = CLOSE_LINES
    ) -> bool:
        last = min(self.activity.log_of(event).last_pos, event.last_pos + lines)
        later = stored_lines.lines(self.store, event.source_id, event.last_pos + 1, last)
        return any(pattern.search(line.text[:500]) for line in later)

    def _waits_in_a_pause(self, event: Event) -> bool:
        if event.kind not in WAITS or not (event.boot_id and event.ts and event.last_ts):
            return False
        work = self.activity.last_work(event.run, event.boot_id)
        since = min(event.ts, (work and work.work_ts) or event.ts)
        return Pauses(self.store, event.run, event.boot_id).contain(since, event.ts, event.last_ts)


def classifier(store: Snapshot, own: Sequence[Signature] = ()) -> Classifier:
    """`own` are the user's signatures, which outrank the built-in ones."""
    return store.whole.cached(Classifier, tuple(own))


def _is_a_persons_sentence(event: Event) -> bool:
    """A pasted ticket holds sentences about errors beside the errors themselves."""
    return not event.writer and bool(phrase("ticket_sentence").search(event.message))


def _is_of_a_server(event: Event, boots: Sequence[Boot]) -> bool:
    """Whether an exception in a file of no boot is a server's, by its frames or the file's name."""
    if any(phrase("launcher_file").search(frame.file) for frame in event.frames):
        return True
    return any(event.path != b.path and _writer(event.path) == _writer(b.path) for b in boots)


def _writer(path: str) -> tuple[str, str]:
    """This is equal for `server.log`, its stream `.server.err`, and another launch's `server2.log`."""
    folder, _, name = path.rpartition("/")
    return folder, _NUMBER.sub("", _STREAM.sub("", name)).lstrip(".")


def _signature_in_log(event: Event) -> object:
    return event.source_id, event.boot_id, event.signature and event.signature.name


def _outputs_of_loads(store: Snapshot) -> set[str]:
    sql = f"SELECT path FROM marks WHERE value = '{LOAD_COMMAND}'"
    paths = store.column(str, sql) if store.holds("marks") else []
    return {_ROTATION.sub("", path) for path in paths}


def _outlived_by_models(store: Snapshot, reader: Classifier, models: frozenset[str]) -> set[str]:
    runs = [str(arm) for arm in catalog(store).each() if arm.models & models]
    return {wording for run in runs for wording in _outlived(store, reader, run)}


def _outlived(store: Snapshot, reader: Classifier, run: str) -> set[str]:
    return {one.wording for some in reader.by_boot(run).values() for one in some if one.outlived}


def _parsed_events(store: Snapshot, run: str, reader: Classifier) -> list[Event]:
    return [event for events in reader.by_boot(run).values() for event in events]


def _known_lines(store: Snapshot, run: str, reader: Classifier) -> list[Event]:
    return reader.known_lines(run)


def _lines_matching(store: Snapshot, pattern: str) -> dict[str, list[Event]]:
    return grouped(store.fetch(Event, "incident_lines", pattern=pattern), lambda line: line.run)
