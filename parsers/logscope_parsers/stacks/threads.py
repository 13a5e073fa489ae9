"""A dump of one process's threads, whichever tool wrote it, and its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from logscope_parsers.deferred import re_compile
from logscope_parsers.frames import Row

_TITLE = re_compile(r"(?:sglang::scheduler|VLLM::Worker)((?:_[A-Z_]+?[0-9]+)+)")
PYTHON_FILE = re_compile(r"\.py[xi]?$|^<")
_LABEL = re_compile(r"_([A-Z_]+?[0-9]+)")


class Frame(NamedTuple):
    function: str
    file: str | None
    line: int | None
    native: bool = False
    copies: int | None = None


@dataclass
class Thread:
    id: str | None
    name: str | None = None
    state: str | None = None
    frames: list[Frame] = field(default_factory=list)  # innermost first


@dataclass
class StackDump:
    format: str
    place: dict[str, Any]
    pid: int | None = None
    title: str | None = None
    threads: list[Thread] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        main = self._main()
        shared = self.place | {
            "format": self.format,
            "pid": self.pid,
            "rank": self.place.get("rank") or rank_in_title(self.title),
            "process": self.title or self.place.get("process"),
        }
        for number, thread in enumerate(self.threads):
            about = shared | {
                "thread_no": number,
                "thread": thread.name or thread.id,
                "main": thread is main,
                "state": thread.state,
            }
            for depth, frame in enumerate(thread.frames):
                yield "stack_frames", about | frame._asdict() | {"depth": depth}

    def _main(self) -> Thread | None:
        """By name or id; else the one that `threading` did not start. faulthandler lists it last."""
        for thread in self.threads:
            if thread.name == "MainThread" or (self.pid and thread.id == str(self.pid)):
                return thread
        unstarted = [
            thread
            for thread in self.threads
            if thread.frames
            and not thread.name
            and not any(frame.function.endswith("_bootstrap_inner") for frame in thread.frames)
        ]
        return unstarted[-1 if self.format == "faulthandler" else 0] if unstarted else None


def rank_in_title(title: str | None) -> str | None:
    """The label of the rank that a process is named for."""
    titled = _TITLE.match(title or "")
    return " ".join(_LABEL.findall(titled[1])) if titled else None
