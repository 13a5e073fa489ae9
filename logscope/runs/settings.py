"""Compares configs. A setting that was not logged is unknown, never its default."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from logscope.labels import contrasted
from logscope_parsers.engines import engine
from logscope_parsers.engines.engine import boolean, given
from logscope_parsers.engines.vocabulary import renamed_keys, split_sizes

UNSET = engine.UNSET
PREFILL = "prefill."  # marks a setting of the prefill side, where it differs from the decode side

_BRIEF_CHARS = 40
_IDENTITY = re.compile(
    r"(^|[_.])(ports?|host|hostname|pid|seed|addr|address|ip|url|endpoint|node_rank|base_gpu_id"
    r"|engine_id|instance_id|uuid|cache_dir|visible_devices|(log|dump|trace|debug)\w*_(file|dir|path|folder))$"
    r"|^path$|(^|\.)(pod_name|launch_command)$",
    re.IGNORECASE,
)


class Value(NamedTuple):
    text: str
    origin: str


Config = Mapping[str, Value]


class Difference(NamedTuple):
    """A setting whose values differ. None is unknown."""

    key: str
    a: str | None
    b: str | None

    def __str__(self) -> str:
        return f"{self.key} {' -> '.join(briefs([self.a, self.b]))}"


@lru_cache(maxsize=4096)
def is_identity(key: str) -> bool:
    """Whether a setting only tells launches apart, as ports and seeds do."""
    return bool(_IDENTITY.search(key))


@lru_cache(maxsize=1 << 14)
def comparable(value: str) -> str:
    """One spelling for `True` and `true`, and for `300` and `300.0`."""
    if value.lower() in ("true", "false", "none"):
        return value.capitalize()
    return value.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.0+", value) else value


def model_name(model: str) -> str:
    cached = re.search(r"models--[^/]*--([^/]+)", model)  # a Hugging Face cache path
    return (cached[1] if cached else model.rstrip("/").rpartition("/")[2]).lower()


def align(configs: Sequence[Config]) -> dict[str, list[str | None]]:
    """For every key of any config, its comparable value in each: text, `UNSET`, or None."""
    configs = _in_newest_names(configs)
    keys = sorted({key for config in configs for key in config})
    # Logged arguments include defaults, so a flag's absence from a command says nothing against them.
    defaulted = {k for config in configs for k, v in config.items() if v.origin == "arguments"}
    complete = [_complete(config) for config in configs]

    def value(config: Config, lists: tuple[bool, bool], key: str) -> str | None:
        if stated := config.get(key) or config.get(key.removeprefix(PREFILL)):
            return comparable(stated.text)
        arguments, variables = lists
        if key.removeprefix(PREFILL).isupper():
            return UNSET if variables else None
        return UNSET if arguments and key in flags else None

    flags = {k for config in configs for k, v in config.items() if v.origin == "launch"} - defaulted
    return {
        key: [value(config, lists, key) for config, lists in zip(configs, complete, strict=True)]
        for key in keys
    }


def _in_newest_names(configs: Sequence[Config]) -> Sequence[Config]:
    """Where any config has a setting's new name, use that name in all of them."""
    keys = {key.removeprefix(PREFILL) for config in configs for key in config}
    renamed = {old: new for old, new in renamed_keys().items() if old in keys and new in keys}
    split = {key: size for key, size in split_sizes().items() if key in keys}
    if not renamed and not split:
        return configs
    found = [dict(config) for config in configs]
    for config, side in product(found, ("", PREFILL)):
        for old, new in renamed.items():
            stated, newer = config.pop(side + old, None), config.get(side + new)
            if stated and not (newer and given(newer.text)):
                config[side + new] = stated
        for key, (was, when) in split.items():
            size, switch = config.get(side + was), config.get(side + when) or config.get(when)
            if size and switch and side + key not in config:
                one = size._replace(text="1")
                sizes = (size, one) if boolean(switch.text) else (one, size)
                config[side + key], config[side + was] = sizes
    return found


def _complete(config: Config) -> tuple[bool, bool]:
    """Whether a config lists all arguments, and whether it lists all variables."""
    return (
        any(v.origin == "launch" and not key.isupper() for key, v in config.items()),
        any(v.origin == "env" for v in config.values()),
    )


def differences(a: Config, b: Config) -> list[Difference]:
    """What differs, ports and seeds aside. Settings known on both sides come first."""
    found = [
        Difference(key, one, other)
        for key, (one, other) in align([a, b]).items()
        if one != other and not is_identity(key)
    ]
    return sorted(found, key=lambda difference: None in difference)


def changes(a: Config, b: Config) -> list[Difference]:
    """The differences that are known on both sides."""
    return [difference for difference in differences(a, b) if None not in difference]


def brief(value: str | None) -> str:
    if value is None:
        return "unknown"
    return value if len(value) <= _BRIEF_CHARS else f"{value[:14]}...{value[-22:]}"


def briefs(values: Sequence[str | None]) -> list[str]:
    """Each value in brief. Values that differ only in their middle show that part."""
    short = list(map(brief, values))
    if len(set(short)) == len(set(values)):
        return short
    labels = contrasted(filter(None, values), _BRIEF_CHARS)
    return [labels[value] if value else brief(value) for value in values]
