"""Logs whose names and text try to be markup, SQL, a formula or a terminal's command."""

from tools.samples.sglang import ServerLog

TEXT = "<img src=x onerror=alert(1)> **b** [l](http://127.0.0.1:9) :red[r] '; DROP TABLE x;-- \x1b]0;t\x07"
RUN = "<b>r&'\"*x*`$a$"
FILE = "<i>=1+1 'q' #&.log"


def write_hostile(root):
    """Two runs, the later called RUN, with a crash. Gives that run's log."""
    ServerLog("2026-01-04 10:00:00").boot().decode([1, 8, 32] * 20).write(root / "before/s.log")
    log = ServerLog(served_model_name=TEXT).boot().decode([1, 8, 32] * 20).say(TEXT)
    log.say("Scheduler hit an exception: Traceback (most recent call last):")
    log.lines += [
        '  File "/srv/<u>.py", line 1, in step',
        f"RuntimeError: {TEXT}",
        "=cmd|' /C calc'!A0",
    ]
    return log.write(root / RUN / FILE)
