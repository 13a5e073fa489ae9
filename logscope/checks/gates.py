"""`logscope.toml`: the checks and thresholds that a bare `verify` applies, for CI."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from logscope.checks import rules
from logscope.checks.verifying import Verification, verify
from logscope.errors import LogscopeError
from logscope.store.snapshot import Snapshot
from logscope.thresholds import Thresholds
from logscope.wording import listing

_LISTS = ("checks", "run", "baseline", "skip")
_MAX_BYTES = 1 << 20


class Question(NamedTuple):
    """What `verify` is asked, once the file has filled in what the user left open."""

    checks: tuple[str, ...]
    runs: tuple[str, ...]
    baselines: tuple[str, ...]
    thresholds: Thresholds
    per_check: tuple[tuple[str, Thresholds], ...]
    guards: tuple[str, ...]
    alone: bool = False

    def answer(self, store: Snapshot) -> Verification:
        named = self.checks, self.runs, () if self.alone else self.baselines
        return verify(store, *named, self.thresholds, dict(self.per_check), self.guards, self.alone)


class Gates(NamedTuple):
    checks: list[str]
    run: list[str]
    baseline: list[str]
    thresholds: dict[str, Any]
    per_check: dict[str, dict[str, Any]]
    guards: list[str]  # those that `skip` does not name

    def question(
        self,
        checks: Sequence[str] | None,
        runs: Sequence[str] | None,
        baselines: Sequence[str] | None,
        flags: Mapping[str, Any],
    ) -> Question:
        """What the user gave outranks the file. A flag that is None was not given."""
        given = {name: value for name, value in flags.items() if value is not None}
        return Question(
            tuple(checks or self.checks),
            tuple(runs or self.run),
            tuple(baselines or self.baseline),
            Thresholds.of(self.thresholds | given),
            tuple(
                (check, Thresholds.of(self.thresholds | own | given))
                for check, own in self.per_check.items()
            ),
            () if checks else tuple(self.guards),
        )


def find_gates(named: str | None = None) -> Gates:
    """Read the named file, or else `./logscope.toml` if it exists."""
    path = Path(named or "logscope.toml")
    return _read(path) if named or path.exists() else _gates({})


def _read(path: Path) -> Gates:
    import tomllib

    import webencodings

    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise LogscopeError("it is larger than 1 MiB.")
        text = webencodings.decode(content, "utf-8")[0]
        return _gates(_keyed(tomllib.loads("\n".join(text.splitlines()))))
    except OSError as error:
        raise LogscopeError(f"{path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise LogscopeError(f"{path} is not valid TOML: {error}") from None
    except LogscopeError as error:
        raise LogscopeError(f"{path}: {error}") from None


def _keyed(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _gates(content: dict[str, Any]) -> Gates:
    if not isinstance(section := content.pop("verify", {}), dict):
        raise LogscopeError("verify must be a table: [verify].")
    values = content | _keyed(section)
    checks, run, baseline, skip = (_names(key, values.pop(key, [])) for key in _LISTS)
    tables = {
        key: values.pop(key) for key, value in list(values.items()) if isinstance(value, dict)
    }
    per_check = {rules.canonical(name): _keyed(table) for name, table in tables.items()}
    for thresholds in (values, *per_check.values()):
        Thresholds.of(thresholds)
    skipped = set(map(rules.canonical, skip))
    if others := sorted(skipped - set(rules.guards())):
        raise LogscopeError(f"skip may name only {listing(rules.guards())}, not {others[0]}.")
    guards = [name for name in rules.guards() if name not in skipped]
    return Gates(list(map(rules.canonical, checks)), run, baseline, values, per_check, guards)


def _names(key: str, value: object) -> list[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise LogscopeError(f"{key} must be a name or a list of names.")
    return names
