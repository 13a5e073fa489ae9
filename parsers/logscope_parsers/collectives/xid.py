"""The NVIDIA driver's Xid lines in a kernel log."""

from datetime import datetime

import polars as pl

from logscope_parsers.event_kinds import Kind
from logscope_parsers.formats import EventFormat, Prefix


def _read(groups: pl.Expr) -> dict[str, pl.Expr]:
    stamp = groups.struct.field("stamp")
    return {"ts": stamp.str.to_datetime("%b %e %H:%M:%S %Y", time_unit="us", strict=False)}


PREFIX = Prefix(
    name="dmesg",
    pattern=r"\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) "
    r"(?P<stamp>[A-Z][a-z]{2} [ 0-9]?[0-9] [0-9:]{8} [0-9]{4})\] ",
    read=_read,
    samples={"[Fri Jan  2 03:04:05 2026] ": {"ts": datetime(2026, 1, 2, 3, 4, 5)}},
)

XID = EventFormat(
    name="xid",
    kind=Kind.XID.value,
    trigger="NVRM: Xid",
    pattern=r"""[^'"]*?NVRM: Xid \((?:PCI:)?(?P<pci>[0-9A-Fa-f:.]+)\): (?P<code>[0-9]{1,4})\b"""
    r"(?:, pid=(?P<pid>[0-9]+)(?:, name=(?P<name>[^,]+))?)?",
    samples={
        "[ 812.25] NVRM: Xid (PCI:0000:3a:00): 31, pid=71, name=python3, Ch 00000008": {
            "extra": '{"pci":"0000:3a:00","code":"31","pid":"71","name":"python3"}'
        },
        "Jan  2 03:04:05 gpu1 kernel: NVRM: Xid (PCI:0000:3a:00): 79, pid='<unknown>', gone": {
            "extra": '{"pci":"0000:3a:00","code":"79","pid":null,"name":null}'
        },
    },
)
