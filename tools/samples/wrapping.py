"""Puts log lines into wrappers, as collectors do. For tests and benchmarks."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta

Line = tuple[datetime, str]  # when it was written, in UTC, and its text
Wrap = Callable[[datetime, str], list[str]]


def timed(lines: Iterable[str], zone_hours: int = 0) -> Iterator[Line]:
    """Each line of an SGLang log with a time of receipt, which never repeats."""
    printed, now = "", datetime(2026, 1, 5, 10) - timedelta(hours=zone_hours)
    for line in lines:
        now += timedelta(microseconds=137)
        if line.startswith("[20") and line[1:20] != printed:
            printed = line[1:20]
            now = datetime.fromisoformat(printed) - timedelta(hours=zone_hours, microseconds=-137)
        yield now, line


def iso(at: datetime) -> str:
    return at.isoformat(timespec="microseconds") + "123Z"


def micros(at: datetime) -> int:
    return round(at.replace(tzinfo=UTC).timestamp() * 1e6)


def _cut(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text) or 1, size)]


def cri(size: int = 16384) -> Wrap:
    def wrap(at: datetime, text: str) -> list[str]:
        *parts, last = _cut(text, size)
        return [*(f"{iso(at)} stdout P {part}" for part in parts), f"{iso(at)} stdout F {last}"]

    return wrap


def docker(size: int = 16384) -> Wrap:
    return lambda at, text: [
        json.dumps({"log": part, "stream": "stdout", "time": iso(at)}, separators=(",", ":"))
        for part in _cut(text + "\n", size)
    ]


def _journal(at: datetime, text: str) -> list[str]:
    message = list(text.encode()) if "\x1b" in text else text
    fields = {"__REALTIME_TIMESTAMP": str(micros(at)), "_HOSTNAME": "gpu1", "_PID": "41"}
    return [json.dumps(fields | {"MESSAGE": message}, separators=(",", ":"))]


def prefix(lead: Callable[[datetime], str] | str) -> Wrap:
    return lambda at, text: [(lead if isinstance(lead, str) else lead(at)) + text]


WRAPS: dict[str, Wrap] = {
    "journald": prefix(lambda at: f"{at:%b %d %H:%M:%S} gpu1 sglang[41]: "),
    "journald_iso": prefix(lambda at: f"{at:%Y-%m-%dT%H:%M:%S}+0000 gpu1 sglang[41]: "),
    "journald_unix": prefix(lambda at: f"{micros(at) / 1e6:.6f} gpu1 sglang[41]: "),
    "journald_json": _journal,
    "timestamps": prefix(lambda at: f"{iso(at)} "),
    "docker": docker(),
    "compose": prefix("\x1b[36mllm-1  | \x1b[0m"),
    "cri": cri(),
    "kubectl": prefix(lambda at: f"[pod/decode-7d9f-x2k4/sglang] {iso(at)} "),
    "ray": prefix("\x1b[36m(Engine:0 pid=263, ip=192.0.2.5)\x1b[0m "),
    "torchrun": prefix("[default0]:"),
    "srun": prefix(" 0: "),
    "mpirun": prefix("[1,0]<stdout>:"),
    "github": prefix(lambda at: f"serve\tRun the server\t{iso(at)} "),
    "buildkite": prefix(lambda at: f"\x1b_bk;t={micros(at) // 1000}\x07"),
    "logcli": prefix(lambda at: f'{at:%Y-%m-%dT%H:%M:%S}Z {{app="llm", pod="decode-0"}} '),
}


def wrapped(lines: Iterable[Line], *wraps: Wrap) -> Iterable[Line]:
    """The lines inside each wrapper in turn, innermost first."""

    def inside(inner: Iterable[Line], wrap: Wrap) -> Iterator[Line]:
        return ((at, outer) for at, text in inner for outer in wrap(at, text))

    for wrap in wraps:
        lines = inside(lines, wrap)
    return lines


def as_text(lines: Iterable[Line]) -> str:
    return "".join(f"{text}\n" for _, text in lines)
