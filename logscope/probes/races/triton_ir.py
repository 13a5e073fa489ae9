"""What a Triton kernel does with each pointer argument, read from its compiled form (TTIR).

Triton declares no direction for an argument, so each pointer is followed to the loads and stores
that use it. An offset that is zero for the first element of the first program shows that the
kernel works from the tensor's start; any other may pick only a part of it.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from logscope_parsers.races.accesses import Reach

_VALUE = r"%[\w.$-]+(?:#\d+)?"
_STATEMENT = re.compile(r"\s*(?:(%[^=]+?) = )?\"?([a-z]\w*\.[\w.]+)\"?(.*)")
_STORES = (
    "tt.store",
    "tt.atomic_rmw",
    "tt.atomic_cas",
    "tt.descriptor_store",
    "tt.descriptor_reduce",
)
_LOADS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather")
_OPAQUE = ("tt.call", "tt.ptr_to_int", "tt.int_to_ptr", "tt.elementwise_inline_asm", "cf.")
# The result is zero if the first operand is; if any is; if all are.
_ZERO_IF_FIRST = (
    "tt.splat",
    "tt.broadcast",
    "tt.expand_dims",
    "tt.reshape",
    "tt.trans",
    "arith.shl",
    "arith.ext",
    "arith.trunc",
    "arith.index_cast",
    "arith.div",
    "arith.rem",
    "arith.shr",
)
_ZERO_IF_ANY = ("arith.muli", "arith.andi", "arith.min")
_ZERO_IF_ALL = ("arith.addi", "arith.ori", "arith.max")


class Pointer(NamedTuple):
    """How much is read, and written, through an argument. None is nothing."""

    reads: Reach | None = None
    writes: Reach | None = None


class Kernel(NamedTuple):
    pointers: tuple[Pointer, ...]
    opaque: bool  # some pointer goes where it cannot be followed


_Origins = dict[int, Reach]  # the arguments that a value may point into


@lru_cache(maxsize=4096)
def read_kernel(ttir: str) -> Kernel:
    lines = iter(ttir.splitlines())
    head = next((line for line in lines if "tt.func public" in line), "")
    flow = _Flow(re.findall(rf"({_VALUE}): !tt\.ptr<", head))
    for line in lines:
        if "tt.func" in line:
            break
        flow.follow(line)
    return Kernel(tuple(flow.pointers), flow.opaque or not head)


class _Flow:
    def __init__(self, arguments: list[str]) -> None:
        self.pointers = [Pointer()] * len(arguments)
        self.opaque = False
        self._origins: dict[str, _Origins] = {
            name: {at: Reach.START} for at, name in enumerate(arguments)
        }
        self._zeros: set[str] = set()
        self._regions: list[list[str]] = []  # the results of each open operation

    def follow(self, line: str) -> None:
        text = line.strip()
        opens = text.endswith("{")
        if text.startswith("}"):
            del self._regions[len(self._regions) - (not opens) :]
        elif found := _STATEMENT.match(line):
            results = _results(found[1] or "")
            self._statement(results, found[2], found[3])
            if opens:
                self._regions.append(results)
        elif text.startswith("^"):
            self.opaque |= "!tt.ptr" in text  # a pointer enters the body of a `while`

    def _statement(self, results: list[str], name: str, rest: str) -> None:
        operands = re.findall(_VALUE, rest)
        held = [self._origins.get(operand, {}) for operand in operands]
        zeros = [operand in self._zeros for operand in operands]
        for result in results:  # names recur in sibling regions
            self._define(result, {}, False)
        if name.startswith(_STORES) or name.startswith(_LOADS):
            self._touch(held[0], "writes" if name.startswith(_STORES) else "reads")
        elif name.startswith(_OPAQUE):
            self.opaque |= any(held) or name == "tt.int_to_ptr"
        elif name in ("scf.for", "scf.while"):
            for inner, outer in re.findall(rf"({_VALUE}) = ({_VALUE})", rest):
                self._define(inner, self._origins.get(outer, {}), outer in self._zeros)
        elif name in ("scf.yield", "scf.condition"):
            passed = held[name == "scf.condition" :]
            for result, origins in zip(
                self._regions[-1] if self._regions else [], passed, strict=False
            ):
                self._origins[result] = dict.fromkeys(self._origins[result] | origins, Reach.SOME)
        elif results:
            origins = {at: reach for one in held for at, reach in one.items()}
            if len(origins) > 1 or not _keeps_start(name, operands, zeros):
                origins = dict.fromkeys(origins, Reach.SOME)
            for result in results:
                self._define(result, origins, _is_zero(name, rest, zeros))

    def _define(self, name: str, origins: _Origins, zero: bool) -> None:
        self._origins[name] = origins
        (self._zeros.add if zero else self._zeros.discard)(name)

    def _touch(self, origins: _Origins, how: str) -> None:
        self.opaque |= not origins
        for at, reach in origins.items():
            known = getattr(self.pointers[at], how)
            self.pointers[at] = self.pointers[at]._replace(**{how: min(reach, known or reach)})


def _results(text: str) -> list[str]:
    """`%a, %b:2` names %a, %b#0 and %b#1."""
    names = []
    for name, number in re.findall(r"(%[\w.$-]+)(?::(\d+))?", text):
        names += [f"{name}#{at}" for at in range(int(number))] if number else [name]
    return names


def _keeps_start(name: str, operands: list[str], zeros: list[bool]) -> bool:
    if name == "tt.make_tensor_ptr":  # a base, then a shape, strides and offsets of one length
        return all(zeros[-((len(operands) - 1) // 3) :])
    return all(zeros[1:])


def _is_zero(name: str, rest: str, zeros: list[bool]) -> bool:
    if name == "arith.constant":
        return bool(re.match(r" (dense<0>|0) :", rest))
    if name == "tt.make_range":
        return "start = 0 :" in rest
    return (
        name == "tt.get_program_id"
        or (name.startswith(_ZERO_IF_FIRST) and zeros[0])
        or (name.startswith(_ZERO_IF_ANY) and any(zeros))
        or (name.startswith(_ZERO_IF_ALL) and all(zeros))
    )
