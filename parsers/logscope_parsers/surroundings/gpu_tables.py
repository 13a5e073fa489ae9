"""nvidia-smi's tables: the plain one, `--format=csv` and `topo -m`."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import regex

from logscope_parsers.deferred import re_compile, regex_compile
from logscope_parsers.formats import Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.surroundings.gpus import Gpu, gpu_rows
from logscope_parsers.surroundings.outline import snake_case
from logscope_parsers.surroundings.rows import Line, condition, config, lines_from, recognised

_MOST_CSV_CHARS = 64 << 20
_GPU_ROW = re_compile(
    r"\| (?P<index>[0-9]+) (?P<name>[^|]+?) (?:On|Off|N/A|ERR!|WDDM|TCC) ?\|[^|]*\| ?(?P<ecc>[^|]*?) ?\|"
)
_PROCESS_ROW = re_compile(r"\| (?P<index>[0-9]+) [^|]* [CGM+]+ (?P<title>\S+) [^|]*\|")
_CSV_COLUMN = (
    r"(?:index|timestamp|count|serial|pstate|(?:gpu_)?(?:name|uuid|bus_id)|\w+_(?:version|mode|cap)"
    r"|(?:pci|pcie|fan|memory|utilization|temperature|power|clocks\w*|ecc|remapped_rows"
    r"|retired_pages|mig|enforced)\.[\w.]+)(?: \[[^]]{1,5}\])?"
)
_CSV_HEADER = regex_compile(
    rf"(?=.*(?:\w\.\w|driver_version))\s*{_CSV_COLUMN}(?:, {_CSV_COLUMN})+\s*$"
)
_LINKS = {"NVLink": r"\bNV[0-9]", "XGMI": "XGMI", "PCIe": "PIX|PXB|PHB|NODE|SYS|PCIE"}


def tabled(lines: Iterable[Line]) -> list[Gpu]:
    gpus: dict[str, Gpu] = {}
    last = None
    for line in lines:
        text = " ".join(line.text[:300].split())
        if row := _GPU_ROW.match(text):
            ecc = ("ecc_errors/volatile/uncorrected", row["ecc"], line)
            last = gpus[row["index"]] = Gpu(row["index"], row["name"], [ecc])
        elif last and "ERR!" in text:
            last.readings.append(("fan, temperature or power", "ERR!", line))
        elif (process := _PROCESS_ROW.match(text)) and process["index"] in gpus:
            gpus[process["index"]].processes.append(process["title"])
    return list(gpus.values())


def _table(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    lines = lines_from(record, context, 400)
    next(lines)
    own = takewhile(lambda x: x.text.lstrip()[:1] in "|+" and "NVIDIA-SMI" not in x.text, lines)
    yield from gpu_rows("nvidia-smi", record.line_no, match["driver"], tabled(own))


def _lost(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    yield recognised("nvidia-smi")
    yield condition("gpu-unreadable", Line(record.line_no, record.message), gpus=[match["gpu"]])


def _csv_rows(lines: Iterator[Line]) -> Iterator[Row]:
    """A query in a loop lists each GPU again and again. Each distinct reading is kept once."""
    header = next(lines)
    keys = [snake_case(name.partition(" [")[0]) for name in header.text.split(",")]
    gpus: dict[str, Gpu] = {}
    seen: set[tuple[str, str, str]] = set()
    driver = None
    for line in lines:
        cells = next(csv.reader([line.text[:4000]], skipinitialspace=True), [])
        if len(cells) != len(keys) or line.text == header.text:
            break
        row = dict(zip(keys, cells, strict=True))
        named = row.get("index") or row.get("pci_bus_id") or row.get("gpu_bus_id")
        label = named or ("" if "timestamp" in row else str(len(gpus)))
        gpu = gpus.setdefault(label, Gpu(label, row.get("name") or row.get("gpu_name", "")))
        driver = row.get("driver_version")
        for key, cell in row.items():
            if key != "timestamp" and (label, key, cell) not in seen:
                seen.add((label, key, cell))
                gpu.readings.append((key, cell, line))
    yield from gpu_rows("nvidia-smi-csv", header.line_no, driver, list(gpus.values()))


def _is_csv(document: Document) -> bool:
    """A CSV that is pasted above other text is read as a part of that text."""
    header, *rows = document.head_text.strip().splitlines()[:-1] or [""]
    is_whole = all(row.count(",") in (0 if not row else -1, header.count(",")) for row in rows)
    return document.name.lower().endswith(".csv") and is_whole and bool(_CSV_HEADER.match(header))


def _parse_csv(document: Document) -> Output:
    lines = (Line(*pair) for pair in enumerate(document.text(_MOST_CSV_CHARS).splitlines(), 1))
    filled = (line for line in lines if line.text.strip())
    header = next(filled)
    return from_rows(_csv_rows(iter([header, *(x for x in filled if x.text != header.text)])))


def _topology(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    """The legend names every kind of link, so only the cells between two GPUs are read."""
    lines = lines_from(record, context, 80)
    next(lines)
    rows = [x.text.split() for x in takewhile(lambda x: x.text.lstrip().startswith("GPU"), lines)]
    cells = " ".join(cell for row in rows for cell in row[1 : len(rows) + 1])
    links = next((name for name, pattern in _LINKS.items() if re.search(pattern, cells)), None)
    if rows:
        yield recognised("nvidia-smi-topo")
        yield from config(record.line_no, {"gpu_links": links})


CSV_FILE = DocumentFormat("nvidia-smi-csv", "surroundings", _is_csv, _parse_csv)
FORMATS = (
    LineFormat(
        name="nvidia_smi",
        trigger="NVIDIA-SMI",
        pattern=r"\s*\| NVIDIA-SMI \S+ +(?:Driver|KMD) Version: (?P<driver>\S+)",
        build=_table,
        samples={
            "| NVIDIA-SMI 570.1   Driver Version: 570.1   CUDA Version: 12.8 |": {
                "key": "driver_version",
                "value": "570.1",
            }
        },
    ),
    LineFormat(
        name="nvidia_smi_lost_gpu",
        trigger="the device handle for ",
        pattern=r"\s*Unable to determine the device handle for (?i:GPU) ?(?P<gpu>\S+?): ",
        build=_lost,
        samples={
            "Unable to determine the device handle for GPU 0000:3A:00.0: GPU is lost.": {
                "kind": "surroundings"
            }
        },
    ),
    LineFormat(
        name="nvidia_smi_csv",
        trigger=r"driver_version|\.gpu|memory\.used|memory\.total|ecc\.errors|_reasons\.|_rows\.",
        pattern=_CSV_HEADER.pattern,
        build=lambda match, record, context: _csv_rows(lines_from(record, context)),
        samples={"name, driver_version\nAcme G1, 570.1": {"key": "gpu_model", "value": "Acme G1"}},
    ),
    LineFormat(
        name="gpu_topology",
        trigger="GPU0",
        pattern=r"\W*(?:4m)?GPU0\s+(?:GPU1|NIC0|mlx5_0|CPU Affinity)\b",
        build=_topology,
        samples={
            "\tGPU0\tGPU1\nGPU0\t X \tNV4\nGPU1\tNV4\t X ": {"key": "gpu_links", "value": "NVLink"}
        },
    ),
)
