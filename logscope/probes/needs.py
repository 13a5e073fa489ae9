"""torch and a GPU, or a message that says how to get them."""

import importlib
from typing import Any

from logscope.errors import LogscopeError

_INSTALL = "pip install 'logscope[torch]'"


def need_torch() -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        raise LogscopeError(
            f"This probe needs PyTorch, which cannot be imported ({error}). Install it: {_INSTALL}"
        ) from None


def need_gpu() -> Any:
    """torch. CUDA is not started, so a script can still choose its devices."""
    torch = need_torch()
    if not torch.backends.cuda.is_built():
        raise LogscopeError(
            f"This probe needs a CUDA GPU, and PyTorch {torch.__version__} was built without CUDA. "
            f"On a machine with a GPU: pip uninstall torch && {_INSTALL}"
        )
    if not torch.cuda.device_count():
        raise LogscopeError(
            "This probe needs a CUDA GPU, and PyTorch sees none. Check nvidia-smi and "
            f"CUDA_VISIBLE_DEVICES, or run it on a machine with a GPU, after: {_INSTALL}"
        )
    return torch


def gpu_name(torch: Any) -> str | None:
    return str(torch.cuda.get_device_name()) if torch.cuda.is_initialized() else None
