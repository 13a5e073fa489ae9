"""What a server says of itself: `/server_info` of SGLang and vLLM, and vLLM's `/version`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from logscope_parsers.deferred import re_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.reprs import fields
from logscope_parsers.surroundings.environments import report_rows
from logscope_parsers.surroundings.rows import Line, config, recognised

_MOST_CHARS = 16 << 20
_OPENING = re_compile(
    r'\s*\{\s*(?:"model_path":(?=.*"mem_fraction_static":)|"vllm_config":)', re.DOTALL
)
_WHEN_NAMED = re_compile(
    r'\s*\{(?:\s*"version":|.*"(?:tp_size|internal_states|system_env)":)', re.DOTALL
)
# These change while a server runs, or from one start to the next.
_LIVE = re_compile(
    r"internal_states|startup_time|status|last_gen_throughput|max_total_num_tokens|max_req_\w*len"
)
_SYSTEM = {
    "torch_version": "PyTorch version",
    "python_version": "Python version",
    "vllm_version": "vLLM version",
    "nvidia_driver_version": "Nvidia driver version",
}


def _rows(info: Mapping[str, Any]) -> Iterator[Row]:
    """Values are spelled as Python prints them, which is how the engines log them."""
    if "vllm_config" in info:
        system = info.get("system_env") or {}
        lines = [f"{label}: {system.get(key)}" for key, label in _SYSTEM.items()]
        lines += str(system.get("nvidia_gpu_models")).splitlines()
        yield from report_rows("server-info", (Line(1, text) for text in lines))
        if isinstance(info["vllm_config"], str):
            yield from config(1, fields(info["vllm_config"]))
        return
    yield recognised("server-info")
    values = fields(repr({key: value for key, value in info.items() if not _LIVE.fullmatch(key)}))
    if "model_path" in info and "version" in values:
        values["sglang_version"] = values.pop("version")
    yield from config(1, values)


def _recognise(document: Document) -> bool:
    """Only its name tells a bare version, or keys that a tool has sorted, from other JSON."""
    head = document.head_text
    is_named = "server_info" in document.name.lower().replace("-", "_")
    return bool(_OPENING.match(head) or (is_named and _WHEN_NAMED.match(head)))


def _parse(document: Document) -> Output:
    try:
        info = json.loads(document.text(_MOST_CHARS))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not valid JSON ({error})") from None
    return from_rows(_rows(info))


SERVER_INFO = DocumentFormat("server-info", "surroundings", _recognise, _parse)
