"""Was it a shutdown? A healthy server that is told to stop logs errors that mean nothing."""

import re
from collections.abc import Sequence
from datetime import datetime
from math import inf

from logscope.analyses.incidents import stored_lines
from logscope.analyses.incidents.activity import WINDING_DOWN
from logscope.analyses.incidents.classify import Classifier
from logscope.analyses.incidents.events import Event, seconds_between
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import TIMEOUTS, WAITS, Kind

_IGNORED_AFTER_S = 1800  # a server that works this long after a request to stop has ignored it
_PEERS_NOTICE_S = 600  # transfers fail for this long after their other side has stopped
_KILL_LINES = 30
# An interpreter that is exiting cannot import either, but says so in other words.
_LAUNCH_ERROR = re.compile(
    r"ModuleNotFoundError: No module|(?:Syntax|Indentation)Error: |ImportError: (?!sys\.meta_path)"
    r"|[\w./ -]+: error: (?:unrecognized|argument|the following|ambiguous)"
)
_SIGTERM_AND_SIGINT = ("-15", "-2")


def without_shutdowns(events: Sequence[Event], classifier: Classifier) -> list[Event]:
    """Leave out the requests to stop, and what follows one that a healthy server got."""
    kept: list[Event] = []
    failures: dict[object, Event] = {}  # each server's first
    requests: dict[object, Event] = {}
    killed: set[object] = set()  # by the script that wrote the log
    interrupted: dict[int | None, int] = {}  # by boot: the failures up to this index are none
    for event in events:
        server = event.path if event.boot_id is None else event.boot_id
        if _asks_to_stop(event):
            failure = failures.get(server)
            if failure and _was_interrupted_too(failure, event):
                interrupted[event.boot_id] = len(kept)
                failure = None
            if not (failure or _was_ignored(event, classifier)):
                requests.setdefault(server, event)
            continue
        if server not in failures and _follows_a_scripts_kill(event, classifier):
            killed.add(server)
        if server in killed and event.role == "symptom" and event.kind not in TIMEOUTS:
            expected = True
        elif event.kind in TIMEOUTS:
            expected = timed_out_in_shutdown(event, classifier)
        else:
            peer_stopped = (one.precedes(event, _PEERS_NOTICE_S) for one in requests.values())
            stopping = server in requests and not _is_of_a_new_launch(event)
            expected = stopping or (event.is_transfer and any(peer_stopped))
        if not expected:
            kept.append(event)
            if server not in failures and not event.outlived and classifier.shows_failure(event):
                failures[server] = event
    return [
        event
        for at, event in enumerate(kept)
        if at >= interrupted.get(event.boot_id, 0) or not classifier.shows_failure(event)
    ]


def timed_out_in_shutdown(timeout: Event, classifier: Classifier) -> bool:
    """Whether the server was told to stop, and did stop working, before the stall can have begun.

    Any other timeout is a hang, even during a shutdown: people stop a server because it hangs.
    """
    if not timeout.ts:
        return False
    requests = classifier.store.cached(_requests_to_stop, classifier, timeout.run, timeout.boot_id)
    if not requests:
        return False
    intervals = classifier.activity.intervals(timeout.boot_id)
    last_work = max((one.last_ts for one in intervals if one.first_ts <= timeout.ts), default=None)
    return any(
        (timeout.ts - asked).total_seconds() >= 1.5 * (timeout.timeout_s or inf)
        and (not last_work or last_work <= asked + WINDING_DOWN)
        for asked in requests
    )


def _requests_to_stop(
    store: Snapshot, classifier: Classifier, run: str, boot_id: int | None
) -> set[datetime]:
    events = classifier.by_boot(run).get(boot_id, [])
    return {event.ts for event in events if event.kind == Kind.SHUTDOWN and event.ts}


def _asks_to_stop(event: Event) -> bool:
    if event.kind == Kind.PROCESS_DIED:
        return str(event.fields.get("exit_code")) in _SIGTERM_AND_SIGINT
    return event.kind == Kind.SHUTDOWN or _is_ctrl_c(event)


def _is_of_a_new_launch(event: Event) -> bool:
    """A launch that dies before its first line starts no boot, so it follows the last one's stop."""
    return event.kind in (Kind.ERROR, Kind.EXCEPTION) and bool(_LAUNCH_ERROR.match(event.message))


def _is_ctrl_c(event: Event) -> bool:
    return event.kind == Kind.EXCEPTION and event.message.startswith("KeyboardInterrupt")


def _was_interrupted_too(failure: Event, request: Event) -> bool:
    """Ctrl-C reaches every process at once, and one that lost its peer can be the first to write."""
    lost_a_peer = failure.role == "symptom" and failure.kind not in (*TIMEOUTS, *WAITS)
    return _is_ctrl_c(request) and lost_a_peer and failure.precedes(request, 1)


def _follows_a_scripts_kill(event: Event, classifier: Classifier) -> bool:
    """Whether it tells of a death, just after a job script echoed its own `kill` or `pkill`."""
    if event.kind not in (Kind.PROCESS_DIED, Kind.ENGINE_DEAD):
        return False
    first = event.first_pos - _KILL_LINES
    earlier = stored_lines.lines(classifier.store, event.source_id, first, event.first_pos)
    return any(phrase("kill_command").search(line.text) for line in earlier)


def _was_ignored(request: Event, classifier: Classifier) -> bool:
    work = classifier.activity.last_work(request.run, request.boot_id)
    return (seconds_between(request.last_ts, work and work.work_ts) or 0) > _IGNORED_AFTER_S
