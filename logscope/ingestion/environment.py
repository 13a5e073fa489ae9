"""The settings of libraries in a process that ingests. They must be set before the imports."""


def for_ingest(threads: int) -> dict[str, str]:
    """The variables of a process whose polars may use this many threads."""
    return {
        "POLARS_ENGINE_AFFINITY": "in-memory",  # the streaming engine is slow on small queries
        "POLARS_MAX_THREADS": str(threads),
        "_RJEM_MALLOC_CONF": f"narenas:{threads}",  # each arena of polars keeps its own free memory
        "OPENBLAS_NUM_THREADS": "1",  # pyarrow loads numpy, whose threads would spin for nothing
        "ARROW_DEFAULT_MEMORY_POOL": "system",  # a third allocator would hold memory of its own
    }
