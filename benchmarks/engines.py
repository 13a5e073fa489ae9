"""What the vLLM and TensorRT-LLM formats cost: on an SGLang log, and on vLLM's own.

python -m benchmarks.engines [--quick]
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Cost, interleaved, measure, target
from tools.samples.sglang import ServerLog
from tools.samples.vllm import VllmLog

_INGEST = "from logscope.cli import main; main(sys.argv[1:])"
_WITHOUT = (
    "from logscope_parsers.engines import trtllm, vllm; "
    "vllm.FORMATS = trtllm.FORMATS = type(vllm.FORMATS)(); "
)


def _repeated(path: Path, head: str, body: str, size: int) -> Path:
    path.write_text(head + body * (size // len(body)))
    return path


def _sglang(path: Path, size: int) -> Path:
    log = ServerLog().boot()
    head, log.lines = log.text, []
    for step in range(4000):
        log.decode([1 + step % 32]).prefill().request()
    return _repeated(path, head, log.text, size)


def _vllm(path: Path, size: int) -> Path:
    log = VllmLog().start().ready()
    head, log.lines = log.text, []
    for _ in range(30):
        log.steps(range(1, 400)).table({(tokens, "FULL"): 9 for tokens in range(1, 33)})
    return _repeated(path, head, log.text, size)


def _ingest(log: Path, preamble: str = "") -> Callable[[], Cost]:
    def job() -> Cost:
        store = log.with_suffix(".store")
        shutil.rmtree(store, ignore_errors=True)
        code = f"import sys; {preamble}{_INGEST}"
        return measure([sys.executable, "-c", code, "ingest", log, "--store", store])

    return job


def main() -> int:
    size = 10_000_000 if "--quick" in sys.argv else 100_000_000
    with tempfile.TemporaryDirectory() as folder:
        sglang, vllm = _sglang(Path(folder, "a.log"), size), _vllm(Path(folder, "b.log"), size)
        plain, without, own = interleaved(
            {
                "SGLang log": _ingest(sglang),
                "SGLang log, without the other engines' formats": _ingest(sglang, _WITHOUT),
                "vLLM log with a line for every step": _ingest(vllm),
            }
        ).values()
    met = [
        target("SGLang ingest, with them over without", plain.cpu_s / without.cpu_s, 1.1),
        target("vLLM over SGLang, for as many bytes", own.cpu_s / plain.cpu_s, 2),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
