"""The remedy that each program of tests/probes/gpu needs; None if it is correct."""

POSSIBLE = "possible"
ANSWERS = {
    f"{variant}-{kernel}-{phase}": remedy
    for kernel in ("aten", "triton")
    for phase in ("capture", "eager")
    for variant, remedy in {
        "freed": "keep_alive" if phase == "capture" else "record_stream",
        "serial": None,
        "keepalive": None,
        "record_stream": None,
        # CUDA refuses the capture. In eager mode, the side stream also reuses memory too early.
        "no_wait": None if phase == "capture" else "record_stream, wait",
    }.items()
} | {
    "disjoint_rows": None,
    "disjoint_columns": None,
    "interleaved": None,
    "shared_column": "wait",
    "both_read": None,
    "only_views": None,
    "stream_sync": None,
    "event_sync": None,
    "event_poll": None,
    "stream_poll": None,
    "item_syncs": None,
    "cpu_syncs": None,
    "nonzero_syncs": None,
    "item_races": "wait",
    "thread": "wait",
    "indexed": POSSIBLE,
    "indexed_and_whole": "wait",
    "triton_writes": "wait",
    "triton_both": "wait",
    "triton_reads": None,
    "triton_slices": None,
    "triton_offsets": POSSIBLE,
    "host_read": "wait",
    "host_read_sync": None,
    "replay": "wait",
    "left_out": "wait",
    "empty_cache": None,
    "compiled": "wait",
    "replay_wait": None,
    "training": None,
    "inference_copy": "wait",
    "inference_view": None,
}
_DECODE, _CACHE = "decode --layers 4 --steps 12 --mode", "cache --mode"
WORKLOADS = {
    "decode_overlap": (f"{_DECODE} overlap", "keep_alive"),
    "decode_serial": (f"{_DECODE} serial", None),
    "decode_overlap_keepalive": (f"{_DECODE} overlap_keepalive", None),
    "cache_cross_stream_lucky": (f"{_CACHE} cross_stream --batch 8 --width 256", "wait"),
    "cache_cross_stream_wait": (f"{_CACHE} cross_stream_wait", None),
    "cache_cross_stream_unrelated": (f"{_CACHE} cross_stream_unrelated", None),
    "cache_host_read": (f"{_CACHE} host_read", "wait"),
    "cache_host_read_sync": (f"{_CACHE} host_read_sync", None),
}


def answer(races):
    return ", ".join(sorted({r.remedy if r.certain else POSSIBLE for r in races})) or None
