"""A Kubernetes pod, from `kubectl describe pod` or from `kubectl get pod` as YAML or JSON."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import regex

from logscope_parsers.engines.known import ENGINES
from logscope_parsers.formats import Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.surroundings import pod_events
from logscope_parsers.surroundings.outline import Node, indent, json_objects, outline, yaml_outline
from logscope_parsers.surroundings.rows import (
    MOST_LINES,
    Line,
    condition,
    config,
    lines_from,
    recognised,
    variables,
)

_ENGINE = re.compile("|".join(ENGINES), re.IGNORECASE)
_REFERENCE = re.compile(r"<set to the key|\(v1:|.*\$\(")
_FIELD = re.compile(r"\s|[A-Za-z][\w -]*:(?:\s|$)|$")
_WAITING = {
    "CrashLoopBackOff": "pod-crash-loop",
    "ImagePullBackOff": "pod-image-pull",
    "ErrImagePull": "pod-image-pull",
}
_ORDINARY_EXITS = ("0", "")


class Container(NamedTuple):
    name: str
    image: Node
    image_id: Node
    command: list[str]
    environment: list[tuple[str, Node]]
    limits: Node
    state: Node  # its children are the reason and the exit code
    last_state: Node
    restarts: Node

    @property
    def is_server(self) -> bool:
        has_gpus = any(limit.key.endswith("/gpu") for limit in self.limits.children)
        return has_gpus or bool(_ENGINE.search(" ".join((self.image.value, *self.command[:3]))))


class Pod(NamedTuple):
    name: str
    node: Node
    containers: list[Container]
    reason: Node
    message: Node

    @property
    def is_server(self) -> bool:
        return any(container.is_server for container in self.containers)


def _rows(pod: Pod, is_alone: bool) -> Iterator[Row]:
    """Of several pods, only those that look like a server give config."""
    about = {"subject": pod.name, "among_others": not (is_alone or pod.is_server)}
    if pod.containers and not about["among_others"]:
        yield from _config(pod, max(pod.containers, key=lambda container: container.is_server))
    if pod.reason.value == "Evicted":
        yield condition("pod-evicted", pod.reason.line, why=pod.message.value[:300], **about)
    for container in pod.containers:
        is_sidecar = pod.is_server and not container.is_server
        for name, node, values in _conditions(container):
            yield condition(name, node.line, sidecar=is_sidecar, **about, **values)


def _config(pod: Pod, server: Container) -> Iterator[Row]:
    yield from config(pod.node.line.line_no, {"hostname": pod.node.value.partition("/")[0]})
    values = {
        "image": server.image.value,
        "image_digest": server.image_id.value.partition("@")[2],
        "pod_name": pod.name,
        "launch_command": shlex.join(server.command),
    }
    yield from config(server.image.line.line_no, values)
    for name, value in server.environment:
        if value and not _REFERENCE.match(value.value):
            yield from variables(value.line.line_no, name, value.value)


def _conditions(container: Container) -> Iterator[tuple[str, Node, dict[str, object]]]:
    state, restarts = container.state, container.restarts.value
    ended = state if state["exit code"] else container.last_state
    values: dict[str, object] = {
        "container": container.name,
        "restarts": int(restarts) if restarts.isdecimal() else None,
        "exit_code": ended["exit code"].value or None,
        "memory": container.limits["memory"].value or None,
    }
    if ended["reason"].value == "OOMKilled":
        yield "pod-out-of-memory", ended["reason"], values
    if waiting := _WAITING.get(state["reason"].value):
        yield waiting, state["reason"], values
    elif state["exit code"].value not in _ORDINARY_EXITS:
        yield "pod-exited", state["exit code"], values
    elif values["restarts"]:
        yield "pod-restarted", container.restarts, values


def _described(tree: Node) -> Pod:
    containers = [
        Container(
            one.key,
            one["image"],
            one["image id"],
            [word.line.text.strip() for key in ("command", "args") for word in _below(one[key])],
            [(variable.key, variable) for variable in one["environment"].children],
            one["limits"],
            one["state"],
            one["last state"],
            one["restart count"],
        )
        for section in ("containers", "init containers")
        for one in tree[section].children
    ]
    return Pod(tree["name"].value, tree["node"], containers, tree["reason"], tree["message"])


def _below(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield child
        yield from _below(child)


def _from_api(tree: Node) -> Pod:
    spec, status = tree["spec"], tree["status"]
    statuses = {
        one["name"].value: one
        for key in ("containerStatuses", "initContainerStatuses")
        for one in status[key].children
    }
    containers = [
        Container(
            one["name"].value,
            one["image"],
            known["imageID"],
            [word.value for key in ("command", "args") for word in one[key].children],
            [(variable["name"].value, variable["value"]) for variable in one["env"].children],
            one["resources"]["limits"],
            next(iter(known["state"].children), Node()),
            next(iter(known["lastState"].children), Node()),
            known["restartCount"],
        )
        for one in (*spec["containers"].children, *spec["initContainers"].children)
        for known in [statuses.get(one["name"].value, Node())]
    ]
    name = tree["metadata"]["name"].value
    return Pod(name, spec["nodeName"], containers, status["reason"], status["message"])


def _is_alone(record: Record, context: Context) -> bool:
    """Whether no other pod's description begins nearby."""
    opening = record.message.partition(":")[0] + (":" if "Name" in record.message else ": Pod")
    near = (context.preceding(record, MOST_LINES), context.following(record, MOST_LINES))
    return not any(other.message.startswith(opening) for side in near for other in side)


def _describe(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    margin = len(match["margin"])
    first, lines = Line(record.line_no, record.message[margin:]), lines_from(record, context)
    next(lines)
    if not next(lines, first).text[margin:].startswith("Namespace:"):
        return
    later = (line._replace(text=line.text[margin:]) for line in lines)
    own = list(takewhile(lambda x: _FIELD.match(x.text) and not x.text.startswith("Name:"), later))
    tree = outline([first, *own])
    if not tree["containers"]:
        return
    pod, is_alone = _described(tree), _is_alone(record, context)
    yield recognised("kubectl-describe")
    yield from _rows(pod, is_alone)
    table = [node.line for node in _below(tree["events"])]
    yield from pod_events.conditions(
        pod_events.events(table), pod.name, not (is_alone or pod.is_server)
    )


def _yaml(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    margin = len(match["margin"])

    def is_own(line: Line) -> bool:
        at_margin = indent(line.text) == margin
        is_field = line.text.strip() in ("metadata:", "spec:", "status:")
        return is_field if at_margin else not line.text or indent(line.text) > margin

    lines = lines_from(record, context)
    own = [next(lines), *takewhile(is_own, lines)]
    if {"spec:", "status:"} <= {line.text[margin:] for line in own}:
        yield recognised("pod-yaml")
        yield from _rows(_from_api(yaml_outline(own)), _is_alone(record, context))


def _eviction(match: "regex.Match[str]", record: Record, context: Context) -> Iterable[Row]:
    """What grep leaves of a description. A whole one has `Namespace:` above, and is read whole."""
    if any(x.message.lstrip().startswith("Namespace:") for x in context.preceding(record, 200)):
        return []
    tree = outline(lines_from(record, context, 1))
    evicted = condition("pod-evicted", tree["reason"].line, why=tree["message"].value[:300])
    return [recognised("kubectl-describe"), evicted]


def _is_pod_json(document: Document) -> bool:
    head = document.head_text[:600]
    is_object = re.match(r'\s*\{\s*"(?:apiVersion|kind)"', head)
    return bool(is_object and re.search(r'"kind":\s*"Pod(?:List)?"\s*,\s*"(?:meta|api)', head))


def _parse_json(document: Document) -> Output:
    pods = [_from_api(one) for one in json_objects(document)]
    rows = (row for pod in pods for row in _rows(pod, len(pods) == 1))
    return from_rows([recognised("pod-json"), *rows])


POD_JSON = DocumentFormat("pod-json", "surroundings", _is_pod_json, _parse_json)
FORMATS = (
    LineFormat(
        name="kubectl_describe",
        trigger="Name:  ",
        pattern=r"(?P<margin> *)Name: +\S+\s*$",
        build=_describe,
        samples={
            "Name:       p\nNamespace:  n\nContainers:\n  c:\n    Image:  acme/engine:1": {
                "key": "image",
                "value": "acme/engine:1",
            }
        },
    ),
    LineFormat(
        name="pod_yaml",
        trigger="kind: Pod",
        pattern=r"(?P<margin> *)kind: Pod\s*$",
        build=_yaml,
        samples={
            "kind: Pod\nspec:\n  containers:\n  - image: acme/engine:1\nstatus:\n  phase: Running": {
                "key": "image",
                "value": "acme/engine:1",
            }
        },
    ),
    LineFormat(
        name="pod_evicted",
        trigger=" Evicted",
        pattern=r" *Reason: +Evicted\s*$",
        build=_eviction,
        samples={"Reason:   Evicted": {"kind": "surroundings"}},
    ),
)
