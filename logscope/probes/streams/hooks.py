"""Records the stream and thread at each call of a forward hook."""

import importlib
import threading
from functools import partial
from typing import Any

from logscope.analyses.probes import HookStream, Probed
from logscope.errors import LogscopeError
from logscope.probes.folder import Output
from logscope.probes.recording import Recorder


class StreamRecorder(Recorder):
    """Notes the stream and thread at which a module and each of its submodules finish.

        with StreamRecorder(model, "hooks-run"):
            model(batch)

    It adds no sync and no GPU work, and leaves no hook behind.
    """

    _probe = "hooks"

    def __init__(self, module: Any, output: Output = None) -> None:
        super().__init__(output, type(module).__name__)
        if not isinstance(module, self._torch.nn.Module):
            raise LogscopeError(f"Give a torch.nn.Module, not a {type(module).__name__}.")
        self._module = module
        self._leaves = importlib.import_module("torch.utils._pytree").tree_leaves
        self._handles: list[Any] = []
        self._rows: dict[tuple[str, int | None, str], HookStream] = {}
        self._previous: dict[tuple[str, str], int | None] = {}

    def _start(self) -> None:
        self._open()
        self._handles = [
            module.register_forward_hook(partial(self._called, name or self._subject))
            for name, module in self._module.named_modules()
            if not isinstance(module, self._torch.jit.ScriptModule)  # these take no hooks
        ]

    def _stop(self) -> None:
        for handle in self._handles:
            handle.remove()

    def _called(self, name: str, module: Any, inputs: Any, output: Any) -> None:
        torch, current = self._torch, threading.current_thread()
        devices = [t.device for t in self._leaves((output, inputs)) if isinstance(t, torch.Tensor)]
        gpu = next((device for device in devices if device.type == "cuda"), None)
        stream = None if gpu is None else torch.cuda.current_stream(gpu).cuda_stream
        device = str(gpu or next(iter(devices), "cpu"))
        thread = f"{current.name} ({current.native_id})"
        self._open().add("hook", name, device, stream, thread)

        key = device, stream, thread
        row = self._rows.get(key) or HookStream(*key, 0, 0, name)
        arrived = self._previous.get((device, thread), stream) != stream
        self._rows[key] = row._replace(calls=row.calls + 1, arrivals=row.arrivals + arrived)
        self._previous[device, thread] = stream

    def _found(self) -> Probed:
        rows = list(self._rows.values())
        return self._probed(sum(row.calls for row in rows), hooks=rows)
