"""The process behind `logscope` and `python -m logscope`."""

import gc
import os
import sys

from logscope.ingestion.environment import ONE_CORE


def run() -> None:
    # Imports make many objects and no garbage: collecting among them is a fifth of a short command.
    gc.set_threshold(200_000)
    if sys.argv[1:2] in (["ingest"], ["diagnose"], ["bottleneck"]):
        # Unlike a worker, this process also reads traces and runs queries, one at a time.
        threads = {"POLARS_MAX_THREADS": str(max(1, (os.cpu_count() or 1) // 2))}
        os.environ.update(ONE_CORE | threads | dict(os.environ))
    from logscope.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
