"""Indented `key: value` text as a tree. kubectl and nvidia-smi print it, also as YAML and XML."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.surroundings.rows import NO_LINE, Line

_ENTRY = re.compile(r"(?P<key>[^:]*?) ?(?::(?:\s|$)(?P<value>.*))?$")
_ELEMENT = re.compile(r"<(?P<key>\w+)(?: id=\"(?P<id>[^\"]*)\")?>(?P<value>[^<]*)")
_MOST_DEPTH = 12
_MOST_JSON_CHARS = 8 << 20


@dataclass
class Node:
    key: str = ""
    value: str = ""
    line: Line = NO_LINE
    children: list["Node"] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.line.line_no > 0

    def __getitem__(self, key: str) -> "Node":
        """The first child of this name, in any case and spacing; else a node that is false."""
        wanted = _plain(key)
        return next((child for child in self.children if _plain(child.key) == wanted), Node())

    def leaves(self, above: str = "") -> Iterator[tuple[str, "Node"]]:
        """Every node below that has a value, with a path such as `ecc_errors/volatile/sram`."""
        for child in self.children:
            path = above + snake_case(child.key)
            if child.value:
                yield path, child
            yield from child.leaves(f"{path}/")


def snake_case(key: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", key.lower()))


def _plain(key: str) -> str:
    return key.lower().replace(" ", "").replace("_", "")


def indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def outline(lines: Iterable[Line]) -> Node:
    """A line belongs to the nearest line above it that is indented less."""
    root = Node()
    open_nodes = [(-1, root)]
    for line in lines:
        text = " ".join(line.text[:4000].split())
        if not text or text.startswith("</"):
            continue
        while open_nodes[-1][0] >= indent(line.text) or len(open_nodes) > _MOST_DEPTH:
            open_nodes.pop()
        if element := _ELEMENT.match(text):
            node = Node(element["key"], element["id"] or element["value"], line)
        elif entry := _ENTRY.match(text):
            node = Node(entry["key"], entry["value"] or "", line)
        else:
            node = Node(text, "", line)
        open_nodes[-1][1].children.append(node)
        open_nodes.append((indent(line.text), node))
    return root


def yaml_outline(lines: list[Line]) -> Node:
    """The same tree for YAML or JSON. Nothing is constructed, and an alias is not followed."""
    import yaml

    seen: set[int] = set()

    def convert(key: str, node: Any, at: int) -> Node:
        line = lines[min(at, len(lines) - 1)]
        if isinstance(node, yaml.ScalarNode):
            return Node(key, node.value, line if len(lines) > 1 else line._replace(text=key))
        found = Node(key, "", line)
        if node and id(node) not in seen:
            seen.add(id(node))
            pairs = node.value if isinstance(node, yaml.MappingNode) else ()
            items = node.value if isinstance(node, yaml.SequenceNode) else ()
            named = ((k, v) for k, v in pairs if isinstance(k, yaml.ScalarNode))
            found.children += [convert(k.value, v, k.start_mark.line) for k, v in named]
            found.children += [convert("", item, item.start_mark.line) for item in items]
        return found

    try:
        text = "\n".join(line.text.expandtabs(2) for line in lines)
        return convert("", yaml.compose(text, yaml.BaseLoader), 0)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"it is not valid YAML or JSON ({type(error).__name__})") from None


def json_objects(document: Document) -> list[Node]:
    """The objects of a file that `kubectl get -o json` wrote: those of a list, or the only one."""
    lines = [Line(*pair) for pair in enumerate(document.text(_MOST_JSON_CHARS).split("\n"), 1)]
    try:
        tree = yaml_outline(lines)
    except ValueError as error:
        raise BadInput(str(error)) from None
    return tree["items"].children or [tree]
