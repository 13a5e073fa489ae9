"""Incident A's cause, from the probes."""

from logscope.demo import Chapter, Step

CHAPTER = Chapter(
    "A, continued. From the symptom to the race",
    "A page canary caught the cache being overwritten. `probe graph` then ran a model of the "
    "decode step on a real GPU, with the overlap on and off.",
    (
        Step("What did the canary see?", "diagnose --run a-probe-canary"),
        Step("What races?", "verify no-races --run a-probe-race"),
        Step("And with the overlap off?", "verify no-races --run a-probe-race-fixed"),
    ),
)
