"""Small CUDA programs whose races are known. tests/probes/answers.py has the answers."""

import contextlib
import sys
import threading
from functools import partial

import torch
import triton
import triton.language as tl

WIDTH = 1024


@triton.jit
def indexer(query, score, WIDTH: tl.constexpr):
    own = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(score + own, tl.load(query + own))


@triton.jit
def fill_from(target, first, WIDTH: tl.constexpr):
    tl.store(target + first + tl.arange(0, WIDTH), 1.0)


@triton.jit
def looping(source, slots, even, odd, total, unused, rows, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    row = source + columns
    sums = tl.zeros([WIDTH], tl.float32)
    for _ in range(rows):
        sums += tl.load(row)
        row += WIDTH
    slot = tl.load(slots)
    if slot % 2 == 0:
        target = even + slot * WIDTH
        tl.atomic_add(total, tl.sum(sums))
    else:
        target = odd
    tl.store(target + columns, sums)


def matrix(rows=32):
    return torch.randn(rows, WIDTH, device="cuda") / 32


def forked(variant, kernel, phase):
    alt, weights, start = torch.cuda.Stream(), [matrix(WIDTH) for _ in range(4)], matrix()
    indexer[(32,)](start @ weights[0], matrix(), WIDTH)
    torch.cuda.synchronize()
    capturing = phase == "capture"
    with torch.cuda.graph(torch.cuda.CUDAGraph()) if capturing else contextlib.nullcontext():
        main, x = torch.cuda.current_stream(), start
        side = main if variant == "serial" else alt
        for weight in weights:
            query = x @ weight
            if variant != "no_wait":
                side.wait_stream(main)
            with torch.cuda.stream(side):
                if kernel == "triton":
                    score = torch.empty_like(x)
                    indexer[(len(x),)](query, score, WIDTH)
                else:
                    score = torch.sigmoid(query)
            if variant == "record_stream":
                query.record_stream(side)
            if variant not in ("keepalive", "no_wait"):
                del query
            value = x @ weight
            main.wait_stream(side)
            x = torch.tanh(value + score)
            query = score = value = None


def two_streams(first, second, between=lambda side: None):
    """`first` works on a tensor on a side stream, then `second` on the main stream."""
    x, side = matrix(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        first(x)
    between(side)
    second(x)


def poll(waitable):
    while not waitable.query():
        pass


def on_thread(x):
    thread = threading.Thread(target=x.sum)
    thread.start()
    thread.join()


def host_read(sync):
    copy = matrix().to("cpu", non_blocking=True)
    if sync:
        torch.cuda.current_stream().synchronize()
    copy.sum()


def replay(wait):
    static, graph, side = matrix(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        output = torch.nn.functional.dropout(static * 2)
    with torch.cuda.stream(side):
        static.fill_(1)
    if wait:
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    output.sum()


def left_out():
    x, y, side = matrix(), matrix(), torch.cuda.Stream()
    torch.sigmoid(x, out=y)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        doubled = x * 2
        with torch.cuda.stream(side):
            torch.sigmoid(doubled, out=y)


def empty_cache():
    x, side = matrix(8192), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.sum()
    del x
    torch.cuda.empty_cache()
    matrix(8192)


def training():
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, device="cuda")
    optimizer, side = torch.optim.AdamW(layer.parameters()), torch.cuda.Stream()
    for _ in range(3):
        with torch.cuda.stream(side):
            batch = torch.randn(4, 8, 64).pin_memory().to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        batch.record_stream(torch.cuda.current_stream())
        layer(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def inference(second):
    with torch.inference_mode():
        two_streams(zero, second)


def pointers(x):
    slots, total = torch.zeros(1, dtype=torch.int32, device="cuda"), matrix()
    looping[(1,)](x, slots, matrix(), odd=matrix(), total=total, unused=x, rows=4, WIDTH=WIDTH)


def zero(x):
    x.zero_()


def rows(*numbers):
    return lambda x: x.index_fill_(0, torch.arange(*numbers, device="cuda"), 1)


def pair(first, second, *between):
    return partial(two_streams, first, second, *between)


PROGRAMS = {
    f"{variant}-{kernel}-{phase}": partial(forked, variant, kernel, phase)
    for variant in ("freed", "serial", "keepalive", "record_stream", "no_wait")
    for kernel in ("aten", "triton")
    for phase in ("capture", "eager")
} | {
    "disjoint_rows": pair(lambda x: x[:16].zero_(), lambda x: x[16:].zero_()),
    "disjoint_columns": pair(lambda x: x[:, :512].zero_(), lambda x: x[:, 512:].zero_()),
    "interleaved": pair(lambda x: x[:, ::2].zero_(), lambda x: x[:, 1::2].zero_()),
    "shared_column": pair(lambda x: x[:, :513].zero_(), lambda x: x[:, 512:].zero_()),
    "both_read": pair(torch.sum, torch.sum),
    "only_views": pair(zero, lambda x: torch.zeros_like(x.T[1:].detach())),
    "stream_sync": pair(zero, torch.sum, lambda side: side.synchronize()),
    "event_sync": pair(zero, torch.sum, lambda side: side.record_event().synchronize()),
    "event_poll": pair(zero, torch.sum, lambda side: poll(side.record_event())),
    "stream_poll": pair(zero, torch.sum, poll),
    "item_syncs": pair(lambda x: x.zero_().sum().item(), torch.sum),
    "cpu_syncs": pair(lambda x: x.zero_().cpu(), zero),
    "nonzero_syncs": pair(lambda x: x.zero_().nonzero(), torch.sum),
    "item_races": pair(zero, lambda x: x[0, 0].item()),
    "thread": pair(zero, on_thread),
    "indexed": pair(rows(0, 4), rows(4, 8)),
    "indexed_and_whole": pair(rows(0, 4), torch.sum),
    "triton_writes": pair(lambda x: indexer[32,](matrix(), x, WIDTH), torch.sum),
    "triton_both": pair(lambda x: indexer[32,](matrix(), x, WIDTH), pointers),
    "triton_reads": pair(pointers, torch.sum),
    "triton_slices": pair(
        *(lambda x, at=at: indexer[16,](matrix(), x[at : at + 16], WIDTH) for at in (0, 16))
    ),
    "triton_offsets": pair(*(lambda x, at=at: fill_from[1,](x, at, WIDTH) for at in (0, WIDTH))),
    "host_read": partial(host_read, sync=False),
    "host_read_sync": partial(host_read, sync=True),
    "replay": partial(replay, wait=False),
    "left_out": left_out,
    "empty_cache": empty_cache,
    "compiled": pair(zero, lambda x: torch.compile(lambda y: y.sin() + 1)(x)),
    "replay_wait": partial(replay, wait=True),
    "training": training,
    "inference_copy": partial(inference, lambda x: x.T.reshape(-1)),
    "inference_view": partial(inference, lambda x: x.reshape(-1).contiguous().to("cuda")),
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]()
