"""Incident A."""

from logscope.demo import Chapter, Step

CHAPTER = Chapter(
    "A. Corrupt output under CUDA graphs",
    "One conversation in seven gets a corrupt tool call, and the server's log shows nothing. "
    "Turning off multi-stream overlap ended it. But the log holds `cuda graph: False`: "
    "did the fix merely turn graphs off?",
    (
        Step("Which settings does the corruption need?", "corruption"),
        Step("What did the fix change?", "diff a-baseline a-fix"),
        Step("Is it gone, with capture kept and speed held?", "verify --run a-fix"),
        Step(
            "And the attempt that did turn graphs off?",
            "verify corruption-fixed capture-preserved --run a-graphs-off",
        ),
    ),
)
