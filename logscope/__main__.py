"""The process behind `logscope` and `python -m logscope`."""

import gc
import os
import sys

from logscope.ingestion.environment import for_ingest


def run() -> None:
    # Imports make many objects and no garbage: collecting among them is a fifth of a short command.
    gc.set_threshold(200_000)
    if sys.argv[1:2] in (["ingest"], ["diagnose"], ["bottleneck"]):
        # Ingest has a task on each core already, and the threads of polars spin while they wait.
        os.environ.update(for_ingest(max(1, (os.cpu_count() or 1) // 2)) | dict(os.environ))
    from logscope.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
