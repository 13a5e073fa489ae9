"""A made-up GPU program, written out as either profiler would record it. Times are microseconds."""

import json
import sqlite3
from contextlib import closing, contextmanager

from logscope.store.snapshot import open_snapshot

BASE_NS = 1_790_000_000_000_000_000
_KIND = "CUPTI_ACTIVITY_KIND_"
_COPIES = {
    "DtoD": ("Device -> Device", 8, 2, 2),
    "DtoH": ("Device -> Pinned", 2, 2, 1),
    "DtoH pageable": ("Device -> Pageable", 2, 2, 0),
    "HtoD": ("Pinned -> Device", 1, 1, 2),
}


def unnarrowed(folder):
    """The store, with each query run once for all runs. Results are keyed by trace either way."""
    store = open_snapshot(folder)
    store.within = lambda selections: store
    return store


class Program:
    """Unless told to start `early`, work waits for all earlier work: only edges tell runs apart."""

    def __init__(self, pid=10):
        self.pid, self.thread, self.now, self.gpu = pid, 1, 1000, 0
        self.calls, self.work, self.targets, self.ranges, self.records = [], [], [], [], {}

    def call(self, name, until=0, result=0):
        end = max(self.now + 2, until)
        self.calls.append((len(self.calls) + 1, name, self.thread, self.now, end, result))
        self.now = end + 3
        return len(self.calls)

    def _run(self, correlation, name, stream, took=500, early=False, device=0):
        start = self.now if early else max(self.now, self.gpu)
        self.work.append((correlation, name, device, stream, start, start + took))
        self.gpu = max(self.gpu, start + took)
        return self

    def kernel(self, stream=7, name="gemm", **how):
        return self._run(self.call("cudaLaunchKernel"), name, stream, **how)

    def copy(self, stream=7, direction="DtoD", call="cudaMemcpyAsync", **how):
        return self._run(self.call(call), direction, stream, **how)

    def replay(self, *streams):
        correlation = self.call("cudaGraphLaunch")
        for stream in streams:
            self._run(correlation, "gemm", stream)
        return self

    def record(self, stream, event="e"):
        self.records[event] = (self.call("cudaEventRecord"), stream)
        self.targets.append((self.records[event][0], "record", stream, self.records[event]))
        return self

    def _edge(self, name, stream=None, event=None, **how):
        self.targets.append((self.call(name, **how), name, stream, self.records.get(event)))
        return self

    def wait(self, stream, event="e"):
        return self._edge("cudaStreamWaitEvent", stream, event)

    def sync(self, stream=7):
        return self._edge("cudaStreamSynchronize", stream, until=self.gpu)

    def sync_event(self, event="e"):
        return self._edge("cudaEventSynchronize", None, event, until=self.gpu)

    def query(self, done, event="e"):
        self.now = max(self.now, self.gpu)
        return self._edge("cudaEventQuery", None, event, result=0 if done else 600)

    def sync_device(self):
        self.call("cudaDeviceSynchronize", self.gpu)
        return self

    @contextmanager
    def range(self, name):
        start, self.now = self.now, self.now + 1
        yield self
        self.ranges.append((name, self.thread, start, self.now))
        self.now += 5

    def steps(self, number, body, name="step={}"):
        for step in range(number):
            with self.range(name.format(step)):
                body(self)
        return self

    def events(self, sync_events=True, own_sync=True):
        def event(cat, name, tid, start, end, **args):
            place = {"pid": self.pid, "tid": tid, "ts": start, "dur": end - start}
            return {"ph": "X", "cat": cat, "name": name, **place, "args": args}

        last = max(self.now, self.gpu)
        own = [(len(self.calls) + 1, "cudaDeviceSynchronize", 1, last, last + 5, 0)] * own_sync
        found = [event("user_annotation", *one) for one in self.ranges]
        found += [event("cuda_runtime", *c[1:5], correlation=c[0]) for c in self.calls + own]
        for correlation, name, device, stream, start, end in self.work:
            cat = "gpu_memcpy" if name in _COPIES else "kernel"
            name = f"Memcpy {name[:4]} ({_COPIES[name][0]})" if name in _COPIES else name
            ids = {"correlation": correlation, "device": device, "stream": stream}
            found.append(event(cat, name, stream, start, end, **ids))
        for correlation, name, stream, record in self.targets * sync_events:
            ids = {"correlation": correlation, "device": 0, "stream": stream or -1}
            waited, on = record or (-1, -1)
            ids |= {"wait_on_stream": on, "wait_on_cuda_event_record_corr_id": waited}
            found += [event("cuda_sync", name, 0, 0, 0, **ids)] * (name != "record")
        return found

    def kineto(self, path, rank=None, **how):
        about = {} if rank is None else {"distributedInfo": {"rank": rank}}
        trace = about | {"baseTimeNanoseconds": BASE_NS, "traceEvents": self.events(**how)}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(trace, indent=1))
        return path

    def nsight(self, path, *others, flags=()):
        """With `others`, one export of several processes. `flags` are pairs of stream and flag."""
        path.parent.mkdir(parents=True, exist_ok=True)
        strings, tables = {}, {}
        for program in (self, *others):
            for table, row in program._rows(lambda text: strings.setdefault(text, len(strings))):
                tables.setdefault(table, []).append(row)
        tables["StringIds"] = [{"id": at, "value": text} for text, at in strings.items()]
        tables["TARGET_INFO_SESSION_START_TIME"] = [{"utcEpochNs": BASE_NS}]
        for stream, flag in flags:
            row = {"processId": self.pid, "streamId": stream, "flag": flag}
            tables.setdefault("TARGET_INFO_CUDA_STREAM", []).append(row)
        with closing(sqlite3.connect(path)) as export, export:
            export.execute("PRAGMA synchronous = OFF")
            for table, rows in tables.items():
                export.execute(f"CREATE TABLE {table} ({', '.join(map(json.dumps, rows[0]))})")
                marks = ", ".join(f":{name}" for name in rows[0])
                export.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return path

    def _rows(self, string):
        owner = (1 << 48) + (self.pid << 24)

        def times(start, end):
            return {"start": start * 1000, "end": end * 1000}

        def ids(correlation, stream, device=0):
            place = {"globalPid": owner, "deviceId": device, "streamId": stream or (1 << 32) - 1}
            return place | {"correlationId": correlation}

        for name, thread, start, end in self.ranges:
            row = {"text": name, "eventType": 59, "globalTid": owner + thread}
            yield "NVTX_EVENTS", row | times(start, end)
        for correlation, name, thread, start, end, result in self.calls:
            row = {"globalTid": owner + thread, "correlationId": correlation, "returnValue": result}
            yield _KIND + "RUNTIME", row | times(start, end) | {"nameId": string(name + "_v3020")}
        for correlation, name, device, stream, start, end in self.work:
            row = ids(correlation, stream, device) | times(start, end)
            if name in _COPIES:
                kinds = zip(("copyKind", "srcKind", "dstKind"), _COPIES[name][1:], strict=True)
                yield _KIND + "MEMCPY", row | dict(kinds)
            else:
                yield _KIND + "KERNEL", row | {"shortName": string(name)}
        for correlation, name, stream, record in self.targets:
            table = "CUDA_EVENT" if name == "record" else "SYNCHRONIZATION"
            yield (
                _KIND + table,
                ids(correlation, stream) | {"eventSyncId": record[0] if record else 0},
            )
