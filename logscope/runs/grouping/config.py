"""The config in force for a boot, from all the sources that state any."""

from collections.abc import Iterable
from typing import NamedTuple

from logscope.runs.grouping.model import Boot, Life, Run
from logscope.runs.grouping.notes import in_force
from logscope.runs.grouping.records import Choice, Setting
from logscope.runs.settings import comparable, is_identity

# Later ones win.
ORIGINS = ("arguments", "launch", "log", "env-file", "env", "table", "run.toml", "--set")


class InForce(NamedTuple):
    setting: Setting
    overrides: str | None


def resolve(settings: Iterable[Setting]) -> dict[str, InForce]:
    """The last word on each key, and the other values that were stated for it."""
    stated: dict[str, list[Setting]] = {}
    for setting in sorted(settings, key=lambda setting: ORIGINS.index(setting.origin)):
        stated.setdefault(setting.key, []).append(setting)
    config = {}
    for key, (*others, last) in stated.items():
        lost = [o for o in others if o.value != last.value and not is_identity(key)]
        words = (
            f"{o.value} ({o.origin})" for o in lost if comparable(o.value) != comparable(last.value)
        )
        config[key] = InForce(last, ", ".join(dict.fromkeys(words)) or None)
    return config


def logged_settings(boot: Boot) -> list[Setting]:
    """What the boot's own lines state. Its head comes last, to win over other nodes."""
    followed = [
        setting
        for life, stretch in boot.followers
        if not life.only_launches
        for setting in life.settings
        if stretch.line_no <= setting.line_no <= stretch.last_line
    ]
    return [*followed, *(s for life in reversed(boot.lives) for s in life.settings)]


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


def as_settings(choices: list[Choice]) -> list[Setting]:
    """A later `--set` of one log takes the place of an earlier: that is no conflict."""
    latest = {(choice.source_id, choice.key): choice for choice in choices}.values()
    ordered = sorted(latest, key=choices.index)
    return [Setting(c.source_id, "", 0, c.key, c.value, "--set") for c in ordered if c.key]


def side_settings(run: Run, boot: Boot | None) -> list[Setting]:
    """What the run's other files state for a boot."""
    lives = [*in_force(run.notes, boot), *run.others]
    launches = [life for life in lives if life.only_launches]
    followed = {life for other in run.boots for life, _ in other.followers}
    plain = [life for life in lives if not life.only_launches and life not in followed]
    chosen_lives = [life for life in plain if boot is None or _serves(life, run, boot)]
    if launch := _launch_of(boot, launches):
        chosen_lives.append(launch)
    return [setting for life in chosen_lives for setting in life.settings]


def _serves(note: Life, run: Run, boot: Boot) -> bool:
    """`decode.env`, or a file in `decode/`, is for that server alone."""
    if note.source.format == "run.toml":
        return True
    for trait in ("stem", "folder"):
        mine = getattr(note.source, trait)
        meant = [b for b in run.boots if any(getattr(x.source, trait) == mine for x in b.lives)]
        if meant:
            return boot in meant
    return True


def _launch_of(boot: Boot | None, launches: list[Life]) -> Life | None:
    """The one command near by that can have started this boot."""
    if boot is None:
        return launches[0] if len(launches) == 1 else None
    own = {s.key: s for s in boot.head.settings}
    if any(setting.origin == "launch" and not setting.key.isupper() for setting in own.values()):
        return None
    fitting = [
        launch
        for launch in launches
        if launch.engine == boot.head.engine
        and (boot.role is None or (launch.deployment.role or "unified") == boot.role)
        and not launch.deployment.node_rank
        and not any("$" in s.value for s in launch.settings)  # a script, not a trace of one
        and all(
            s.value == own[s.key].value for s in launch.settings if s.key == "port" and s.key in own
        )
    ]
    return fitting[0] if len(fitting) == 1 else None
