"""The ways in which an input can grow. Each function writes a synthetic input of a given size."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.diagnose import write_serving, write_tracebacks
from benchmarks.metrics import scrape
from benchmarks.traces import write_kineto
from tools.samples.hanging import decode, serve, time_out
from tools.samples.incident_e import Night, write_night
from tools.samples.responses import DAMAGES, conversation, write_lines
from tools.samples.sglang import ServerLog

_START = datetime(2026, 1, 5, 10)
_START_S = 1_767_607_200
_CUDA_ERROR = "RuntimeError: CUDA error: an illegal memory access was encountered"


def _word(number: int) -> str:
    """A different word for each number. It has no digit, so that nothing takes two for one."""
    return "".join("ghjklmnpqr"[int(digit)] for digit in f"{number:05}")


def _raise(log: ServerLog, header: str, exception: str) -> None:
    log.say(f"{header}Traceback (most recent call last):")
    for depth in range(4):
        log.lines += [f'  File "/sglang/srt/layer{depth}.py", line 9, in forward', "    run(batch)"]
    log.lines.append(exception)


def _bytes(folder: Path, size: int) -> None:
    write_serving(folder / "server.log", size)


def _line_length(folder: Path, parts: int) -> None:
    """A progress bar, records that lost their line breaks, and an exception with a long message."""
    log = ServerLog().boot().decode([8] * 40)
    log.lines.append(
        "".join(
            f"\r{100 * n // parts:3}%|#####     | {n}/{parts} [00:{n % 60:02}<01:02, 15.50it/s]"
            for n in range(parts)
        )
    )
    first = len(log.lines)
    log.decode([8] * (parts // 2))
    log.lines[first:] = ["".join(log.lines[first:])]
    words = " ".join(map(_word, range(parts)))
    _raise(log, "Scheduler hit an exception: ", f"ValueError: bad prompt: {words}")
    log.write(folder / "server.log")


def _files(folder: Path, files: int) -> None:
    """One server's log, rotated."""
    log = ServerLog().boot()
    for _ in range(files):
        log.decode([8, 32] * 10).write(folder / f"server.log.{log.now:%Y-%m-%d_%H-%M-%S}")
        log.lines.clear()


def _replicas(folder: Path, replicas: int) -> None:
    """The pods of one deployment, each of which is a run."""
    for number in range(replicas):
        log = ServerLog(_START + timedelta(seconds=number % 50), number).boot().decode([32] * 40)
        log.write(folder / f"sglang-7d9f8c6b5d-{_word(number)}" / "server.log")


def _pool(folder: Path, replicas: int) -> None:
    """Replicas that form one run, and each of which crashes."""
    (folder / "run.toml").write_text('name = "pool"\n')
    for number in range(replicas):
        log = ServerLog(_START + timedelta(seconds=number % 50), number).boot().decode([32] * 40)
        _raise(log.wait(60), "Scheduler hit an exception: ", _CUDA_ERROR)
        log.write(folder / f"pod{_word(number)}.log")


def _boots(folder: Path, boots: int) -> None:
    """A crash loop."""
    log = ServerLog()
    for _ in range(boots):
        _raise(log.boot().decode([32] * 3).wait(5), "Scheduler hit an exception: ", _CUDA_ERROR)
        log.wait(250)
    log.write(folder / "server.log")


def _hangs(folder: Path, boots: int) -> None:
    log = ServerLog()
    for _ in range(boots):
        log.boot()
        for _ in range(3):
            decode(log.wait(2), 32, queued=2)
        time_out(log.wait(360), range(2)).wait(5)
        log.say("SIGQUIT received. It usually means one child failed.", None).wait(200)
    log.write(folder / "server.log")


def _stalls(folder: Path, stalls: int) -> None:
    """One server that stands still again and again, until a soft watchdog dumps its stacks."""
    log = ServerLog().boot()
    for _ in range(stalls):
        for _ in range(3):
            decode(log.wait(2), 32, queued=2)
        time_out(log.wait(310), range(2)).wait(5)
    decode(log, 32)
    (folder / "server.log").write_text(log.text.replace("soft=False", "soft=True"))


def _ranks(folder: Path, ranks: int) -> None:
    """Every rank decodes, and then all but one report a hang."""
    log = ServerLog(tp_size=ranks, dp_size=ranks, enable_dp_attention=True).boot()
    for step in range(20):
        for rank in range(ranks):
            log.now = _START + timedelta(seconds=60 + 5 * step)
            log.decode([8], rank=f"DP{rank} TP{rank}")
    time_out(log.wait(360), range(1, ranks)).write(folder / "server.log")


def _runs(folder: Path, runs: int) -> None:
    """A nightly job, which crashes once a week and becomes slower halfway."""
    for day in range(runs):
        later, start = day >= runs // 2, _START + timedelta(days=day)
        night = Night(f"0.5.{4 + later}", speed=0.8 if later else 1, crashes=day % 7 == 1)
        write_night(folder / f"chat-{start:%Y%m%d}", start, night)


def _experiments(folder: Path, runs: int) -> None:
    rows = (f"r{n},{n % 2},{n % 3},10,{n % 2 * 5}\n" for n in range(runs))
    (folder / "experiments.csv").write_text("run,a,b,trials,corrupt\n" + "".join(rows))


def _errors(folder: Path, errors: int) -> None:
    """A server that works on through exceptions, no two of which have the same wording."""
    log = ServerLog().boot()
    for number in range(errors):
        _raise(log.decode([8]), "", f"ValueError: the field {_word(number)} is malformed")
    log.write(folder / "server.log")


def _tracebacks(folder: Path, tracebacks: int) -> None:
    write_tracebacks(folder / "server.log", tracebacks)


def _scrapes(folder: Path, scrapes: int) -> None:
    serve(ServerLog().boot(), scrapes / 4, every_s=15).write(folder / "server.log")
    with (folder / "metrics.prom").open("w") as file:
        file.writelines(f"# {_START_S + 15 * n}\n{scrape(n)}" for n in range(scrapes))


def _requests(folder: Path, requests: int) -> None:
    """Each request has its timings and an access line, and one in a hundred fails."""
    log = ServerLog().boot()
    for number in range(requests):
        log.say(
            f"ReqTimeStats(rid={number:032x}, input_len=90, cached_input_len=64, output_len=8, "
            f"attempts=0, type=unified): queue_duration={number % 97}.00ms, "
            f"forward_duration={200 + number % 89}.00ms, entry_time={number / 20:.3f}"
        ).request(status="500 Internal Server Error" if number % 100 == 99 else "200 OK")
        if number % 10 == 0:
            log.decode([8])
    log.write(folder / "server.log")


def _responses(folder: Path, responses: int) -> None:
    chance = random.Random(0)
    ServerLog().boot().decode([8] * 40).write(folder / "server.log")
    conversations = (
        conversation(chance, f"s{n}", _START + timedelta(seconds=n), None if n % 9 else DAMAGES[0])
        for n in range(responses // 2)
    )
    write_lines(folder / "responses.jsonl", (one for both in conversations for one in both))


def _trace_bytes(folder: Path, size: int) -> None:
    write_kineto(folder / "rank0.pt.trace.json", "c-device-sync", size)


class Dimension(NamedTuple):
    write: Callable[[Path, int], None]
    size: int  # of the larger input


DIMENSIONS = {
    "bytes": Dimension(_bytes, 100_000_000),
    "line-length": Dimension(_line_length, 40_000),
    "files": Dimension(_files, 2_000),
    "replicas": Dimension(_replicas, 2_000),
    "pool": Dimension(_pool, 1_000),
    "boots": Dimension(_boots, 5_000),
    "hangs": Dimension(_hangs, 2_000),
    "stalls": Dimension(_stalls, 2_000),
    "ranks": Dimension(_ranks, 2_000),
    "runs": Dimension(_runs, 1_000),
    "experiments": Dimension(_experiments, 3_000),
    "errors": Dimension(_errors, 10_000),
    "tracebacks": Dimension(_tracebacks, 100_000),
    "scrapes": Dimension(_scrapes, 1_500),
    "requests": Dimension(_requests, 100_000),
    "responses": Dimension(_responses, 50_000),
    "trace-bytes": Dimension(_trace_bytes, 50_000_000),
}
