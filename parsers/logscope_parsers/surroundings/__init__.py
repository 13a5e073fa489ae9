"""What surrounds a server: its pod, its GPUs, its packages and its job. See docs/surroundings.md.

Whatever a person may paste is a text format, so it is read alone, in a log and in a ticket alike.
"""

from logscope_parsers.formats import Formats
from logscope_parsers.surroundings import (
    environments,
    gpu_tables,
    gpus,
    pod_events,
    pods,
    server_info,
    slurm,
)

FORMATS = Formats(
    text=(
        *pods.FORMATS,
        *pod_events.FORMATS,
        gpus.QUERY,
        *gpu_tables.FORMATS,
        *environments.FORMATS,
        *slurm.FORMATS,
    ),
    documents=(pods.POD_JSON, pod_events.EVENTS_JSON, gpu_tables.CSV_FILE, server_info.SERVER_INFO),
)
