"""`EXTRA_KEYS` is what signatures and queries may rely on, so the formats must keep to it."""

import json

from logscope_parsers.event_kinds import EXTRA_KEYS, Kind
from logscope_parsers.registry import TEXT
from tests.parsing import parse


def test_every_key_that_a_sample_gives_is_declared():
    samples = (sample for known in TEXT for sample in known.samples)
    events = parse("\n".join(samples) + "\n")["events"].select("kind", "extra").rows()
    given = {(kind, key) for kind, extra in events for key in json.loads(extra or "{}")}
    assert len(given) > 50
    assert [(kind, key) for kind, key in given if key not in EXTRA_KEYS[kind]] == []
    assert set(EXTRA_KEYS) == set(Kind)
