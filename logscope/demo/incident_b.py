"""Incident B."""

from logscope.demo import Chapter, Step

CHAPTER = Chapter(
    "B. Every rank hangs at once",
    "A 16-rank server on two nodes hangs within minutes of load. Seven experiments vary NCCL's "
    "version and settings. Which rank is at fault, and which setting?",
    (
        Step("Where does it stop, and what does the hang need?", "hangs"),
        Step("Is the hazard there?", "verify graph-register-off --run b-register-on"),
        Step("Do five clean hours prove the fix?", "verify no-hang --run b-register-off"),
        Step("And 50 minutes without GPUDirect?", "verify no-hang --run b-no-gdr"),
        Step("What does the fix cost?", "verify throughput-preserved --run b-speed-off"),
    ),
)
