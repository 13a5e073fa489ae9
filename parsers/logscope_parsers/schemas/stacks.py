"""Tables filled from tracebacks and stack dumps."""

from logscope_parsers.schemas.table import Column, fact

STACK_FRAMES = fact(
    "stack_frames",
    "frame of a stack; all frames of one dump or traceback have the place of its first line",
    Column("format", "text", "pyspy, faulthandler or traceback."),
    Column("pid", "int64", "The process, where the dump names it."),
    Column("process", "text", "Its title or command line, or the name in the line's prefix."),
    Column("thread_no", "int32", "The thread's place in the dump, or a traceback's in its chain."),
    Column("thread", "text", "The thread's name, or else its id."),
    Column("main", "bool", "It is the main thread, or the last traceback of a chain."),
    Column("state", "text", "idle, active or active+gil; current for the thread that crashed."),
    Column("depth", "int32", "0 is the innermost frame, whatever order they were printed in."),
    Column("function", "text", "The function as printed; a bare address if it has no name."),
    Column("file", "text", "Its file or library, as printed."),
    Column("line", "int32", "The line in that file."),
    Column("native", "bool", "It is not a Python frame."),
    Column("copies", "int32", "Lines that Ray folded into this frame's; null if none."),
)

TABLES = (STACK_FRAMES,)
