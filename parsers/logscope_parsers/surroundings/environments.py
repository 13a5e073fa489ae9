"""Installed software: vLLM's `collect_env`, SGLang's `check_env`, `pip freeze` and `pip list`."""

from collections.abc import Iterable, Iterator
from itertools import islice

import regex

from logscope_parsers.deferred import re_compile
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.surroundings.rows import Line, config, lines_from, recognised, variables

# The packages that decide how a server behaves, and the key of each one's version.
_PACKAGES = {
    "sglang": "sglang_version",
    "vllm": "vllm_version",
    "tensorrt-llm": "trtllm_version",
    "torch": "torch_version",
    "triton": "triton_version",
    "transformers": "transformers_version",
    "sgl-kernel": "sgl_kernel_version",
    "sglang-kernel": "sgl_kernel_version",
    "flashinfer-python": "flashinfer_version",
    "flash-attn": "flash_attn_version",
    "deep-ep": "deep_ep_version",
    "nixl": "nixl_version",
    "mooncake-transfer-engine": "mooncake_version",
    # The library that a process loads can be another, and its log says so in `nccl_version`.
    "nvidia-nccl-cu11": "nccl_package_version",
    "nvidia-nccl-cu12": "nccl_package_version",
    "nvidia-nccl-cu13": "nccl_package_version",
}
# The same for the labels of the engines' own reports. The value is the first word after the label.
_LABELS = {
    "python": "python_version",
    "python version": "python_version",
    "pytorch": "torch_version",
    "pytorch version": "torch_version",
    "vllm version": "vllm_version",
    "nvidia driver version": "driver_version",
    "cuda driver version": "driver_version",
    "rocm driver version": "driver_version",
}
_REPORT_LINES = 400
_LABELLED = re_compile(r"\s*(?P<label>[\w -]{1,40}?) *: +(?P<version>[0-9]\S*)")
_GPU = re_compile(r"(?:GPU models and configuration *: *)?(?:GPU [0-9,]+|(?<=: )(?=AMD)):? *(.+)")
_VARIABLE = re_compile(r"([A-Z][A-Z0-9_]*)=(.*)")
_LAST_LINE = re_compile(r"ulimit soft|```|</details>")
_SPELLINGS = sorted({s for name in _PACKAGES for s in (name, name.replace("-", "_"))})


def _package_key(name: str) -> str | None:
    return _PACKAGES.get(name.lower().replace("_", "-"))


def report_rows(kind: str, lines: Iterable[Line]) -> Iterator[Row]:
    yield recognised(kind)
    gpus: dict[str, int] = {}
    lists_variables = False
    for line_no, text in ((line.line_no, line.text[:2000].strip()) for line in lines):
        if _LAST_LINE.match(text):
            break
        lists_variables |= text == "Environment Variables" or text.startswith("Legend")
        if labelled := _LABELLED.match(text):
            label = labelled["label"].lower()
            if key := _LABELS.get(label) or _package_key(label):
                yield from config(line_no, {key: labelled["version"]})
        elif (gpu := _GPU.match(text)) and "Compute Capability" not in text:
            gpus.setdefault(gpu[1], line_no)
        elif lists_variables and (variable := _VARIABLE.fullmatch(text)):
            yield from variables(line_no, variable[1], variable[2])
    if gpus:
        yield from config(min(gpus.values()), {"gpu_model": ", ".join(sorted(gpus))})


def _collect_env(match: "regex.Match[str]", record: Record, context: Context) -> Iterable[Row]:
    lines = list(lines_from(record, context, _REPORT_LINES))
    is_report = any("Is debug build" in line.text for line in lines[:3])
    return report_rows("collect-env", lines) if is_report else ()


def _check_env(match: "regex.Match[str]", record: Record, context: Context) -> Iterable[Row]:
    above = next(context.preceding(record, 1), None)
    if not (above and above.message.lstrip().startswith("Python: ")):
        return ()
    return report_rows("check-env", islice(lines_from(above, context), _REPORT_LINES))


def _package(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    if not record.head and (key := _package_key(match["name"])):
        yield recognised("packages")
        yield from config(record.line_no, {key: match["version"]})


FORMATS = (
    LineFormat(
        name="collect_env",
        trigger="PyTorch version",
        pattern=r"\s*PyTorch version *: ",
        build=_collect_env,
        samples={
            "PyTorch version : 2.9.0\nIs debug build : False": {
                "key": "torch_version",
                "value": "2.9.0",
            }
        },
    ),
    LineFormat(
        name="check_env",
        trigger=" available: ",
        pattern=r"\s*[A-Z]{3,4} available: ",
        build=_check_env,
        samples={
            "Python: 3.12.1\nCUDA available: True\nsglang: 1.0.1": {
                "key": "sglang_version",
                "value": "1.0.1",
            }
        },
    ),
    LineFormat(
        name="installed_package",
        trigger="|".join(f"{name}{gap}" for name in _SPELLINGS for gap in ("==", "  ")),
        pattern=r"\s*(?:\[pip3?\] )?(?P<name>[\w-]+)(?:==|  +)(?P<version>[0-9]+\.[\w.+!-]+)(?: +/\S+)?\s*$",
        build=_package,
        samples={
            "torch==2.9.0+cu130": {"key": "torch_version", "value": "2.9.0+cu130"},
            "sgl_kernel     0.3.1": {"key": "sgl_kernel_version", "value": "0.3.1"},
        },
    ),
)
