"""Kubernetes events, as `kubectl events`, `get events` and the end of `describe` list them, or as JSON."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import regex

from logscope_parsers.formats import Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.surroundings.outline import Node, json_objects
from logscope_parsers.surroundings.rows import Line, condition, lines_from, recognised

# Releases of kubectl order the columns differently, so a row is known by its type and reason.
_ROW = re.compile(r"(?:^|\s)(?P<type>Normal|Warning)\s+(?P<reason>[A-Z]\w+)\s")
_POD = re.compile(r"(?<!\S)[Pp]od/(\S+)")
_TIMES = re.compile(r"\(x([0-9]{1,9}) over ")
_FAILED_PROBE = re.compile(r"(\w+) probe (?:failed|errored): (.*)")
# Each condition's reason and message. A failed probe alone is none: loading a model fails many.
_CONDITIONS = {
    "pod-probe-kill": re.compile(
        r"Killing\s.*Container (?P<container>\S+) failed (?P<probe>\w+) probe, will be restarted"
    ),
    "pod-crash-loop": re.compile(
        r"BackOff\s.*Back-off restarting failed container(?: (?P<container>\S+) in pod)?"
    ),
    "pod-image-pull": re.compile(
        r"(?:Failed|BackOff)\s.*(?:Failed to pull|Back-off pulling) image \"(?P<image>[^\"]+)\""
    ),
    "pod-evicted": re.compile(
        r"(?:Evicted|Preempted|TaintManagerEviction)\s(?!.*Cancelling).*\s\s(?P<why>\S.{0,300})"
    ),
}


class PodEvent(NamedTuple):
    line: Line
    pod: str | None
    text: str  # from the reason on
    times: int | None


def events(lines: Iterable[Line]) -> Iterator[PodEvent]:
    for line in lines:
        text = line.text[:1000]
        if row := _ROW.search(text):
            pod, times = _POD.search(text), _TIMES.search(text)
            reason_on = text[row.start("reason") :]
            yield PodEvent(line, pod and pod[1], reason_on, int(times[1]) if times else None)


def conditions(
    found_events: Iterable[PodEvent], pod: str | None = None, among_others: bool = False
) -> Iterator[Row]:
    """The first event of each condition of each pod."""
    listed = list(found_events)
    among_others |= len({event.pod for event in listed} - {None}) > 1
    answers = {
        (event.pod, failed[1].lower()): failed[2][:300]
        for event in listed
        if (failed := _FAILED_PROBE.search(event.text))
    }
    found: dict[tuple[str, str | None], Row] = {}
    for event in listed:
        for name, pattern in _CONDITIONS.items():
            if (match := pattern.match(event.text)) and (name, event.pod) not in found:
                values = match.groupdict()
                found[name, event.pod] = condition(
                    name,
                    event.line,
                    subject=event.pod or pod,
                    among_others=among_others,
                    times=event.times,
                    answer=answers.get((event.pod, values.get("probe", ""))),
                    **values,
                )
    yield from found.values()


def _listing(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    above = (other.message.lstrip() for other in context.preceding(record, 1000))
    if match["described"] and any(line.startswith("Containers:") for line in above):
        return  # the pod's description is read whole
    lines = lines_from(record, context)
    next(lines)
    yield recognised("kubectl-events")
    yield from conditions(events(takewhile(lambda x: x.text and not _HEADER.match(x.text), lines)))


def _from_api(event: Node) -> PodEvent:
    """The core API and events.k8s.io name the fields differently."""
    subject, message = (
        event["involvedObject"] or event["regarding"],
        event["message"] or event["note"],
    )
    times = (event["series"]["count"] or event["count"] or event["deprecatedCount"]).value
    kind, name = subject["kind"].value.lower(), subject["name"].value
    text = f"{event['reason'].value}  {kind}/{name}  {' '.join(message.value[:1000].split())}"
    return PodEvent(
        Line((message or event).line.line_no, text),
        name if kind == "pod" else None,
        text,
        int(times) if times.isdecimal() and times not in ("0", "1") and len(times) < 10 else None,
    )


def _is_events_json(document: Document) -> bool:
    """An audit log's lines are of the kind Event too, but name no object in this way."""
    head = document.head_text[:8000]
    is_object = re.match(r'\s*\{\s*"(?:apiVersion|kind)"', head)
    is_event = re.search(r'"kind":\s*"Event(?:List)?"', head)
    return bool(is_object and is_event and re.search('"(?:involvedObject|regarding)":', head))


def _parse_json(document: Document) -> Output:
    found = conditions(map(_from_api, json_objects(document)))
    return from_rows([recognised("kubectl-events"), *found])


_HEADER = regex.compile(
    r"\s*(?:(?P<described>Type +Reason +Age +From)|(?:NAMESPACE +)?LAST SEEN .*REASON.*) +(?i:message)"
)
EVENTS_JSON = DocumentFormat("events-json", "surroundings", _is_events_json, _parse_json)
FORMATS = (
    LineFormat(
        name="kubectl_events",
        trigger="LAST SEEN|  Reason  ",
        pattern=_HEADER.pattern,
        build=_listing,
        samples={
            "LAST SEEN  TYPE  REASON  OBJECT  MESSAGE\n"
            "4m  Warning  BackOff  pod/p  Back-off restarting failed container": {
                "kind": "surroundings"
            }
        },
    ),
)
