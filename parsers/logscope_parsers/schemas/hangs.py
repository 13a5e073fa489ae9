"""Tables filled from records of collectives."""

from logscope_parsers.schemas.table import Column, fact

_GROUP = Column("process_group", "text", "The group's name, which is the same on all its members.")

COLLECTIVES = fact(
    "collectives",
    "Flight Recorder entry, or NCCL COLL line. For an entry, `line_no` is its place in the dump "
    "and `ts` is when it was enqueued. For a line, the group is `host:pid:communicator`",
    Column("record_id", "int64", "Its number in this process; not comparable across ranks."),
    _GROUP,
    Column("is_p2p", "bool", "It is a send or a receive."),
    Column("seq", "int64", "Its number in the group. Sends and receives count apart."),
    Column("backend", "text", "nccl, gloo and so on."),
    Column("op", "text", "Such as `all_reduce` or `send 0->3`."),
    Column("input_sizes", "text", "The shape of each input, as JSON."),
    Column("dtype", "text", "The type of the first input."),
    Column("state", "text", "scheduled, started or completed, as dumped. gloo never updates it."),
    Column("finished", "bool", "The rank no longer waits for it: it completed, or it failed."),
    Column("timeout_ms", "int64", "The group's timeout."),
    Column("caller", "text", "For an unfinished entry: its innermost frame outside torch."),
)._replace(identity=("rank", "process_group", "seq", "record_id", "ts"), optional=("caller",))

PROCESS_GROUPS = fact(
    "process_groups",
    "process group in a Flight Recorder dump; `ts` is that of the dump's last entry",
    _GROUP,
    Column("description", "text", "What the program called it."),
    Column("members", "ints", "Its global ranks; empty where the dump does not list them."),
    Column("completed", "int64", "The last number completed, as the rank's status reports it."),
    Column("finished", "int64", "The number of its last finished collective in the dump."),
    Column("waiting", "int64", "The number of its oldest unfinished entry."),
    public=False,
)

COMMUNICATORS = fact(
    "communicators",
    "NCCL communicator that a process finished setting up (`NCCL_DEBUG=INFO`)",
    Column("comm_id", "text", "The same on all its members; old releases log none."),
    Column("comm_rank", "int32", "The rank within it."),
    Column("size", "int32", "Its ranks."),
    Column("host", "text", "The process's host."),
    Column("pid", "int64", "The process."),
    Column("bus_id", "text", "The GPU's PCI address, as NCCL prints it."),
)

COMMUNICATOR_STARTS = fact(
    "communicator_starts",
    "NCCL communicator that a process began to set up, and logged the id of",
    Column("comm_id", "text", "The same on all its members."),
    Column("comm_rank", "int32", "The rank within it."),
    Column("size", "int32", "Its ranks."),
    public=False,
)

TABLES = (COLLECTIVES, PROCESS_GROUPS, COMMUNICATORS, COMMUNICATOR_STARTS)
