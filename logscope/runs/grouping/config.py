"""The config in force for a boot, from all the sources that state any."""

from collections.abc import Iterable
from typing import NamedTuple

from logscope.runs.grouping.model import Boot, Life, Run
from logscope.runs.grouping.notes import in_force
from logscope.runs.grouping.records import Choice, Source, Statement, merged
from logscope.runs.settings import comparable, is_identity

# Later ones win.
_ORIGINS = ("arguments", "launch", "log", "env-file", "env", "table", "run.toml", "--set")


class InForce(NamedTuple):
    """All three are by key."""

    values: dict[str, str]
    stated_by: dict[str, Statement]
    overrides: dict[str, str]  # the other values that were stated, with their origins


def resolve(statements: Iterable[Statement]) -> InForce:
    """The last word on each key."""
    ordered = sorted(statements, key=lambda statement: _ORIGINS.index(statement.origin))
    values = merged(ordered)
    stated_by: dict[str, Statement] = {}
    lost: dict[str, dict[str, None]] = {}
    for statement in ordered:
        stated_by |= dict.fromkeys(statement.values, statement)
        for key, value in statement.values.items() - values.items():
            if not is_identity(key) and comparable(value) != comparable(values[key]):
                lost.setdefault(key, {})[f"{value} ({statement.origin})"] = None
    return InForce(values, stated_by, {key: ", ".join(words) for key, words in lost.items()})


def logged_settings(boot: Boot) -> list[Statement]:
    """What the boot's own lines state. Its head comes last, to win over other nodes."""
    followed = [
        statement
        for life, stretch in boot.followers
        if not life.only_launches
        for statement in life.statements
        if stretch.line_no <= statement.line_no <= stretch.last_line
    ]
    return [*followed, *(s for life in reversed(boot.lives) for s in life.statements)]


def chosen(
    lives: list[Life], choices: dict[int, list[Choice]], lasts: dict[int, Life]
) -> list[Choice]:
    """The choices that hold for these lives, the winning ones last.

    One given when a log had grown holds for the boots that started since, or else for its last.
    """
    return sorted(
        (
            choice
            for life in lives
            for choice in choices.get(life.source.source_id, [])
            if choice.from_line <= life.first_line
            or lasts[life.source.source_id].first_line < choice.from_line <= life.last_line
        ),
        key=lambda choice: choice.from_line,
    )


def as_settings(choices: list[Choice]) -> list[Statement]:
    """A later `--set` of one log takes the place of an earlier: that is no conflict."""
    latest = {(choice.source_id, choice.key): choice for choice in choices}
    ordered = [c for c in dict.fromkeys(choices) if c == latest[c.source_id, c.key]]
    return [Statement(c.source_id, "", 0, "--set", {c.key: c.value}) for c in ordered if c.key]


class SideFiles:
    """What a run's other files state for each of its boots."""

    def __init__(self, run: Run) -> None:
        self._notes = run.notes
        self._others = [life for life in run.others if life.statements or life.only_launches]
        self._followed = {life for boot in run.boots for life, _ in boot.followers}
        self._by_stem: dict[str, set[Boot]] = {}
        self._by_folder: dict[str, set[Boot]] = {}
        for boot in run.boots:
            for life in boot.lives:
                self._by_stem.setdefault(life.source.stem, set()).add(boot)
                self._by_folder.setdefault(life.source.folder, set()).add(boot)

    def statements(self, boot: Boot | None) -> list[Statement]:
        lives = [*in_force(self._notes, boot), *self._others]
        plain = [life for life in lives if not life.only_launches and life not in self._followed]
        serving = [life for life in plain if boot is None or self._serves(life.source, boot)]
        if launch := _launch_of(boot, [life for life in lives if life.only_launches]):
            serving.append(launch)
        return [statement for life in serving for statement in life.statements]

    def _serves(self, source: Source, boot: Boot) -> bool:
        """`decode.env`, or a file in `decode/`, is for that server alone."""
        meant = self._by_stem.get(source.stem) or self._by_folder.get(source.folder)
        return source.format == "run.toml" or not meant or boot in meant


def _launch_of(boot: Boot | None, launches: list[Life]) -> Life | None:
    """The one command near by that can have started this boot."""
    if boot is None or not launches:
        return launches[0] if len(launches) == 1 else None
    own = {key: statement for statement in boot.head.statements for key in statement.values}
    if any(statement.origin == "launch" and not key.isupper() for key, statement in own.items()):
        return None
    port = merged(boot.head.statements).get("port")
    fitting = [
        launch
        for launch in launches
        for values in [merged(launch.statements)]
        if launch.engine == boot.head.engine
        and (boot.role is None or (launch.deployment.role or "unified") == boot.role)
        and not launch.deployment.node_rank
        and not any("$" in value for value in values.values())  # a script, not a trace of one
        and (port is None or values.get("port", port) == port)
    ]
    return fitting[0] if len(fitting) == 1 else None
