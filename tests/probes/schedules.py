"""Writes recordings by hand."""

import json

from logscope_parsers.races.schedule import Schedule

MAIN, SIDE, THIRD = 1, 2, 3


def read(base, size=64, offset=0, *dims, reach=0):
    return [0, reach, base, offset, size, *dims]


def write(*place, **how):
    return [1, *read(*place, **how)[1:]]


class Program:
    def __init__(self):
        self.entries = [["stream", s, 0, f"stream {s}"] for s in (MAIN, SIDE, THIRD)]

    def add(self, *entry):
        self.entries.append(list(entry))
        return self

    def site(self, name):
        number = len(self.entries)
        self.add("site", number, name, f"model.py:{number}")
        return number

    def op(self, stream, *tensors, name="op"):
        return self.add("op", stream, self.site(name), list(tensors))

    def free(self, base):
        return self.add("free", base, self.site("free"))

    def wait(self, stream, other):
        return self.add("record", 99, other).add("wait", 99, stream)

    def races(self):
        schedule = Schedule()
        for line_no, entry in enumerate(self.entries, 2):
            schedule.play(line_no, entry)
        return schedule.races()

    def save(self, folder, ending="finished"):
        head = {
            "logscope_probe": "races",
            "version": 1,
            "subject": "model.py",
            "started": "2026-01-01",
        }
        lines = [head, *self.entries, *([["end", ending, "a GPU"]] if ending else [])]
        folder.mkdir(exist_ok=True)
        (folder / "races.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return folder
