"""The settings of libraries in a process that ingests. They must be set before the imports."""

ONE_CORE = {
    "POLARS_ENGINE_AFFINITY": "in-memory",  # the streaming engine is slow to set up small queries
    # Ingest has a task on each core already, and the threads of polars spin while they wait.
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",  # pyarrow loads numpy, whose threads would spin for nothing
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # a third allocator would hold memory of its own
}
