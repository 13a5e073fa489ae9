"""Incident C, and the part of incident A that only a trace can show."""

from logscope.demo import Chapter, Step

CHAPTER = Chapter(
    "C. A sync that fixed nothing",
    "A patch adds torch.cuda.synchronize() after each layer's cache copy, against supposedly stale "
    "reads. These traces are real recordings of a 32-layer model on an H200.",
    (
        Step(
            "What does the patch add, and at what cost?", "verify no-new-syncs --run c-device-sync"
        ),
        Step("Was there a race to fix?", "verify streams-ordered --run c-same-stream"),
        Step(
            "What would one look like? Here the consumer is on another stream, with no wait.",
            "verify streams-ordered --run c-cross-stream",
        ),
        Step(
            "Traces also show what the logs of incident A cannot. Does a replay fork across streams?",
            "verify replay-serial --run a-replay-overlap",
        ),
        Step(
            "And with overlap off?", "verify replay-serial capture-preserved --run a-replay-serial"
        ),
    ),
)
