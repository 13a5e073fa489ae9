"""The process behind `logscope` and `python -m logscope`."""

import gc
import os
import sys

# Ingest runs many small queries, which the streaming engine is slow to set up, and no linear algebra.
_FOR_INGEST = {"POLARS_ENGINE_AFFINITY": "in-memory", "OPENBLAS_NUM_THREADS": "1"}


def run() -> None:
    # Imports make many objects and no garbage: collecting among them is a fifth of a short command.
    gc.set_threshold(200_000)
    if sys.argv[1:2] in (["ingest"], ["diagnose"]):
        os.environ.update(_FOR_INGEST | dict(os.environ))
    from logscope.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
