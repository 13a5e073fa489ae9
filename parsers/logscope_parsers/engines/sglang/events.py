"""SGLang's one-line events."""

from logscope_parsers.formats import EventFormat

FORMATS = (
    EventFormat(
        name="sglang_watchdog",
        kind="watchdog",
        engine="sglang",
        trigger="atchdog timeout",
        pattern=r"(?:Scheduler w|W)atchdog timeout \(self\.watchdog_timeout=(?P<timeout_s>[\d.]+)",
        samples={"Watchdog timeout (self.watchdog_timeout=300)": {"kind": "watchdog"}},
    ),
)
