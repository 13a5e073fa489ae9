"""Names a setting as the run's own engine and release spell it."""

import re
from collections.abc import Mapping
from dataclasses import replace

from logscope.runs.catalog import Arm, Boot, catalog
from logscope.runs.settings import Value
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.engine import given
from logscope_parsers.engines.vocabulary import Spelling, plain_words, vocabularies


class Flags:
    """The settings of `engines/vocabulary.toml`, for one server."""

    def __init__(self, engine: str | None, config: Mapping[str, Value]) -> None:
        self.engine, self.config = engine, config
        self._vocabulary = vocabularies().get(engine or "")

    def name(self, setting: str, value: object = None) -> str:
        """What the user types to change it, or to give it a value; plain words if not known."""
        spelling = self.spelling(setting)
        name = spelling.name if spelling else plain_words()[setting]
        if value is None:
            return name
        return f"{name} {value}" if name.startswith("--") else f"{name} set to {value}"

    def name_with_current_value(self, setting: str) -> str:
        value = self.value(setting)
        return self.name(setting) + (f" (now {value})" if value else "")

    def value(self, setting: str) -> str | None:
        """The setting's value in this run, if the run states it."""
        spelling = self.spelling(setting)
        stated = self.config.get(spelling.key) if spelling else None
        return given(stated.text) if stated else None

    def spelling(self, setting: str) -> Spelling | None:
        """The newest spelling that the run's config or release has; with neither known, the newest."""
        if not self._vocabulary:
            return None
        spellings = self._vocabulary.settings.get(setting, [])
        release = self.release
        known = (
            one
            for one in spellings
            if one.key in self.config or (release and _release(one.since) <= release)
        )
        return next(known, spellings[0] if spellings and not release else None)

    def set_to_batch(self, setting: str, batch_size: int, tokens_per_request: int | None) -> str:
        """The flag with its value for a batch size. Another spelling follows if it may be needed."""

        def typed(one: Spelling) -> str:
            return f"{one.name} {batch_size * ((tokens_per_request or 1) if one.in_tokens else 1)}"

        chosen = self.spelling(setting)
        if not (chosen and self._vocabulary):
            return f"{plain_words()[setting]} to {batch_size}"
        spellings = self._vocabulary.settings[setting]
        for older in spellings[spellings.index(chosen) + 1 :]:
            if older.key in self.config and self.config[older.key].origin == "launch":
                return f"{typed(chosen)} in place of {older.name}"  # an engine may refuse both
            if not self.release and chosen.key not in self.config:
                return f"{typed(chosen)} (before {self._vocabulary.title} {chosen.since}, {typed(older)})"
        return typed(chosen)

    @property
    def release(self) -> tuple[int, ...]:
        """The stated release, else the earliest that has the run's arguments; empty if unknown."""
        if not self._vocabulary:
            return ()
        stated = self.config.get(self._vocabulary.version_key or "")
        stated = stated or self.config.get(f"{self.engine}_version")
        if stated and any(release := _release(stated.text)):
            return release
        first = self._vocabulary.first_release_with
        return max((_release(first[key]) for key in first if key in self.config), default=())

    def is_at_least(self, engine: str, release: str) -> bool:
        """Whether the run is known to be of this engine, in this release or a later one."""
        return self.engine == engine and self.release >= _release(release)

    @property
    def replay_advice(self) -> str | None:
        return self._vocabulary.replay_advice if self._vocabulary else None


def flags(store: Snapshot, arm: Arm, boot: Boot | None = None, shown: str | None = None) -> Flags:
    """The flags of this boot's engine, or else of the arm's engine if it has only one.

    `shown` is the engine that a traceback's frames show, which outranks what the boots suggest.
    """
    engines = {one.engine for one in ([boot] if boot else arm.boots)}
    config = catalog(store).config(replace(arm, boots=(boot,)) if boot else arm)
    if shown:
        return Flags(shown, config if engines <= {shown} else {})
    return Flags(engines.pop() if len(engines) == 1 else None, config)


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]{1,9}", version)[:3]))
