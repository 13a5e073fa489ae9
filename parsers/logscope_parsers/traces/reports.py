"""Nsight Systems' own files, which only its tools can read."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.masking import mask
from logscope_parsers.traces.nsight import read_export

_REPORT = b"NVIDIA Tegra Profiler Report"
_UNFINISHED = b"NVIDIA Nsight Systems Stream"
_EXPORT_TIMEOUT_S = 3600


def _recognise(document: Document) -> bool:
    return document.head.startswith(_REPORT) or _UNFINISHED in document.head[:64].partition(b"]")[2]


def _export_command(report: Path, export: Path) -> list[str]:
    return ["export", "-t", "sqlite", "-o", str(export), str(report)]


def _parse(document: Document) -> Output:
    given = Path(document.path)
    if not document.head.startswith(_REPORT):
        command = shlex.join(["QdstrmImporter", "-i", document.path])
        raise BadInput(
            f"it is an unfinished Nsight report; the same release finishes it: {command}"
        )
    by_hand = shlex.join(["nsys", *_export_command(given, given.with_suffix(".sqlite"))])
    if not (nsys := shutil.which("nsys")):
        raise BadInput(
            f"only nsys reads a report, and it is not on PATH; ingest the result of: {by_hand}"
        )
    with document.local_file() as path, tempfile.TemporaryDirectory(prefix="logscope-") as folder:
        report, export = Path(folder, "report.nsys-rep"), Path(folder, "report.sqlite")
        report.symlink_to(path.absolute())  # nsys goes by the suffix
        # An older nsys fails and still leaves a valid, empty export.
        failure = _run([nsys, *_export_command(report, export)])
        if failure or not export.exists():
            why = failure or "it wrote no file"
            raise BadInput(f"nsys could not export it ({why}); with a newer nsys, run: {by_hand}")
        yield from read_export(export, document.name)


def _run(command: list[str]) -> str | None:
    """Why the command failed, if it did."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_EXPORT_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
    return (mask(said)[:200] or f"exit code {done.returncode}") if done.returncode else None


REPORT = DocumentFormat("nsight-report", "trace", _recognise, _parse)
