"""The state of NVIDIA GPUs, and `nvidia-smi -q` as text or XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import regex

from logscope_parsers.deferred import re_compile, regex_compile
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.surroundings.outline import Node, outline
from logscope_parsers.surroundings.rows import Line, condition, config, lines_from, recognised

_SOME = r"[1-9][0-9]*"
# A condition, the name of a reading in any form of nvidia-smi, and the values that show it.
_FAULTS = [
    (name, re_compile(reading), re_compile(value))
    for name, reading, value in (
        ("gpu-unreadable", r"", r"\[?(?:GPU is lost|GPU requires reset)\]?"),
        ("gpu-ecc-count", r"ecc_errors.*(?:volatile.*(?:uncorr|double)|uncorr.*volatile)", _SOME),
        ("gpu-remap-failed", r"remapped_rows.*failure", r"Yes|1"),
        ("gpu-remap-pending", r"(?:remapped_rows|retired_pages).*pending", r"Yes|1"),
        ("gpu-needs-reset", r"reset_required|recovery_action", r"Yes|.*(?:Reset|Reboot)"),
        ("gpu-throttled", r"clocks_.*(?:(?:thermal|brake)_slowdown|hw_slowdown$)", r"Active"),
        ("gpu-sensor-error", r"fan|temp|power|perf", r"ERR!|\[?Unknown Error\]?"),
    )
]
_RANK = re_compile(r"(?<![A-Za-z])(?:DP|PP|TP|EP)[0-9]+")
_OWN_LINE = re_compile(r"\s|$|GPU [0-9A-Fa-f]+:|</?nvidia_smi_log|[A-Z][\w ]+ : ")


@dataclass
class Gpu:
    label: str  # its index, or else its bus id
    name: str = ""
    readings: list[tuple[str, str, Line]] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)

    @property
    def rank(self) -> str | None:
        """The engines put the rank in a process's title, as in `sglang::scheduler_DP1_TP3`."""
        ranks = {" ".join(_RANK.findall(title)) for title in self.processes if "::" in title} - {""}
        return ranks.pop() if len(ranks) == 1 else None


def gpu_rows(kind: str, line_no: int, driver: str | None, gpus: list[Gpu]) -> Iterator[Row]:
    """The driver and the model as config, and one event for each condition that any GPU has."""
    yield recognised(kind)
    names = sorted({gpu.name for gpu in gpus if gpu.name and "..." not in gpu.name})
    yield from config(line_no, {"driver_version": driver, "gpu_model": ", ".join(names)})
    for name, reading, value in _FAULTS:
        shown = [
            (gpu, key, line)
            for gpu in gpus
            for key, text, line in gpu.readings
            if value.fullmatch(text) and reading.search(key)
        ]
        if shown:
            affected = {gpu.label: gpu.rank for gpu, _, _ in shown}
            yield condition(
                name,
                shown[0][2],
                shown[0][0].rank if len(affected) == 1 else None,
                gpus=list(affected),
                ranks=list(filter(None, affected.values())),
                readings=" ".join(sorted({key for _, key, _ in shown}))[:500],
            )


def queried(tree: Node) -> list[Gpu]:
    blocks = (one for one in tree.children if re.fullmatch(r"gpu|GPU \S+:\S+", one.key))
    return [
        Gpu(
            block.value or block.key.removeprefix("GPU "),
            block["product name"].value,
            [(path, node.value, node.line) for path, node in block.leaves()],
            [node.value for path, node in block["processes"].leaves() if path.endswith("name")],
        )
        for block in blocks
    ]


def _query(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    lines = lines_from(record, context)
    next(lines)
    tree = outline(takewhile(lambda x: _OWN_LINE.match(x.text) and not _OPENS.match(x.text), lines))
    driver = tree["driver version"]
    yield from gpu_rows("nvidia-smi-q", record.line_no, driver.value, queried(tree))


_OPENS = regex_compile(r"\s*(?:=+NVSMI LOG=+|<nvidia_smi_log>)")
QUERY = LineFormat(
    name="nvidia_smi_query",
    trigger="NVSMI LOG|<nvidia_smi_log>",
    pattern=_OPENS.pattern,
    build=_query,
    samples={
        "==NVSMI LOG==\nDriver Version   : 570.1": {"key": "driver_version", "value": "570.1"},
    },
)
