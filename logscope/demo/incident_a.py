"""Incident A."""

from logscope.demo import Chapter, Step

CHAPTER = Chapter(
    "A. Corrupt output under CUDA graphs",
    "Turning off multi-stream overlap ended the corruption. But the log ends in `cuda graph: False`: "
    "did the fix merely turn graphs off?",
    (
        Step("What did the fix change?", "diff a-baseline a-fix"),
        Step("Was capture preserved?", "verify capture-preserved --run a-fix"),
        Step(
            "And the attempt that did turn graphs off?",
            "verify capture-preserved --run a-graphs-off",
        ),
    ),
)
