"""A wrapper that tags each process neither splits a server nor merges two."""

import re
from itertools import zip_longest

import pytest

from tools.samples.sglang import ServerLog

LEADS = {
    "torchrun": "[default{}]:",
    "srun": "{}: ",
    "mpirun": "[1,{}]<stdout>:",
    "ray": "(Engine pid=7{}, ip=192.0.2.5) ",
    "journald": "Jan 05 10:00:00 gpu1 python3[7{}]: ",
}


def two_ranks(start="2026-01-05 10:00:00"):
    log = ServerLog(start).boot()
    for size in (1, 8, 32):
        log.decode([size]).decode([size], rank="TP1")
    return log.say("Scheduler watchdog timeout (self.watchdog_timeout=300)", "TP1").lines


def by_rank(lines, lead, first=0, launcher=0):
    ranks = (re.search(r" TP(\d)\]", line) for line in lines)
    return [
        lead.format(first + (int(rank[1]) if rank else launcher)) + line
        for rank, line in zip(ranks, lines, strict=True)
    ]


def interleaved(*logs):
    return [line for lines in zip_longest(*logs) for line in lines if line]


def ranks_of_one_server(lead):
    return by_rank(two_ranks(), lead), [6]


def launcher_apart(lead):
    return by_rank(two_ranks(), lead, launcher=5), [6]


def every_rank_prints_the_arguments(lead):
    lines = by_rank(two_ranks(), lead)
    return [*lines[:2], lead.format(1) + two_ranks()[1], *lines[2:]], [6]


def excerpt(lead):
    return by_rank(two_ranks()[-7:], lead), [6]


def restart_under_the_same_tags(lead):
    return by_rank(two_ranks() + two_ranks("2026-01-05 11:00:00"), lead), [6, 6]


def restart_under_new_tags(lead):
    again = by_rank(two_ranks("2026-01-05 11:00:00"), lead, first=2)
    return by_rank(two_ranks(), lead) + again, [6, 6]


def replicas(lead):
    logs = [ServerLog(seed=n, port=n).boot().decode([8] * (n + 2)).lines for n in (0, 1)]
    return interleaved(*(by_rank(log, lead, first=n) for n, log in enumerate(logs))), [2, 3]


SHAPES = [
    ranks_of_one_server,
    launcher_apart,
    every_rank_prints_the_arguments,
    excerpt,
    restart_under_the_same_tags,
    restart_under_new_tags,
    replicas,
]


@pytest.mark.parametrize("shape", SHAPES)
def test_boots_are_those_of_the_servers(tmp_path, ingested, shape):
    for name, lead in LEADS.items():
        lines, expected = shape(lead)
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.log").write_text("\n".join(lines) + "\n")
    found = ingested(tmp_path).sql(
        "SELECT split_part(b.path, '/', -2) AS name, count(d.line_no) AS lines "
        "FROM boots b LEFT JOIN decode_batches d USING (boot_id) GROUP BY name, boot_id ORDER BY ALL"
    )
    assert found.rows() == [(name, lines) for name in sorted(LEADS) for lines in expected]


def test_the_processes_of_vllm_under_journald_are_one_boot(shared, tmp_path, ingested):
    clean = shared / "corpus/vllm/v0.21-pd-decode-tp4.log"
    pid, lines = "1", []
    for line in clean.read_text().split("\n"):
        pid = found[1] if (found := re.search(r" pid=(\d+)\)", line)) else pid
        lines.append(f"2026-01-05T10:00:00+0000 gpu1 vllm[{pid}]: {line}")
    (tmp_path / "journal-decode.log").write_text("\n".join(lines))
    boots = ingested(clean, tmp_path / "journal-decode.log").sql(
        "SELECT engine, role, tp_size, graph_mode, captured_max_bs, ranks FROM boots"
    )
    assert boots.height == 2 and boots.row(0) == boots.row(1)
