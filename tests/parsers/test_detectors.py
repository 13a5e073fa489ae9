"""Each detector fires on its kind of damage, and on none of its look-alikes."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from benchmarks.corruption import false_alarms, recall
from logscope_parsers.responses.records import read
from logscope_parsers.responses.storing import judged
from tools.samples.responses import TOOLS, completion

PROSE = "The cache keeps each page until the request that owns it has finished. "
CHORUS = "Row the boat home\nOver the foam\n\n"
ENGLISH = (
    "The scheduler gathers waiting requests into batches that share one forward pass, and "
    "releases their pages whenever they finish. Longer prompts are therefore divided into "
    "smaller pieces, which alternate with decoding"
)
CALL = '{"city": "Graz", "days": 3}'
STRICT = json.loads(json.dumps(TOOLS))
STRICT[0]["function"]["parameters"]["additionalProperties"] = False


def row(record):
    record = completion(record) if isinstance(record, str) else record
    return judged(read(record, 1)).row(0, named=True)


def cut(text, tokens=None, **more):
    return completion(text, finish_reason="length", tokens=tokens, **more)


def thinking(reasoning, text="Four.", **more):
    record = completion(text, **more)
    record["choices"][0]["message"]["reasoning_content"] = reasoning
    return record


DAMAGED = [
    ("loop", PROSE + "!" * 32),
    ("loop", PROSE + "is the " * 9 + "is t"),
    ("loop", PROSE * 3),
    ("loop", PROSE * 4 + "\n\n"),
    ("loop", "结果是" + "我们需要考虑" * 10),
    ("loop", cut("It is " + "2.5, " * 12)),
    ("loop", cut("It is" + "\n" * 400)),
    ("loop", thinking("Wait, let me check that again. " * 5)),
    (
        "loop",
        cut(
            "So "
            + " ".join(
                ["for", "the", "letter", "of", "a", "vaccine", "and"][n * n % 7]
                + " is" * (n % 5 == 0)
                for n in range(33)
            )
        ),
    ),
    ("stutter", "Here are are are are are three facts. " + PROSE),
    ("stutter", "東京 is big. Use fixturefixturefixturefixturefixture here. " + PROSE),
    ("stutter", PROSE + "I am sorry, " * 10 + "but it works now, as you can see."),
    ("stutter", "It is" + "!" * 120 + " " + PROSE),
    ("stutter", "```python\nfor and and and and and x in y:\n```\n" + PROSE),
    ("stutter", "It is\n" + "a fine day\n" * 40 + PROSE),
    ("loop", cut(CHORUS * 4)),
    ("loop", CHORUS * 12),
    ("loop", {"text": CHORUS * 3 + "Row the bo"}),
    ("loop", "It is " + "the, " * 12),
    ("silent_tokens", cut(ENGLISH, 96)),
    ("garbled", "The queue \ufffd\ufffd is deep."),
    ("garbled", "The queue\x00 is deep."),
    ("garbled", "The queue is \ufffd"),
    ("special_token", "The disk <|im_start|> is full."),
    ("special_token", "The disk <｜end▁of▁sentence｜> is full."),
    ("special_token", "The <unk> is full."),
    ("mixed_scripts", "The limit ক্ত 값 sono น้ำ очень 值 (( _ptr"),
    ("mixed_scripts", "The limit is값очень值 and so on."),
    ("debris", cut("It is at just,.) quite,.).).)?), by.)!))!.))!):.) and so")),
    ("special_token", "It is dry.<end_of_turn>And the"),
    ("special_token", "Your token <|im_start|> has expired."),
    ("loop", "It is " + "1, " * 80),
    ("loop", cut("It is " + "0" * 60)),
    ("loop", cut("It is" + "</div>" * 9)),
    ("empty", ""),
    ("empty", completion(None)),
    ("empty", cut(" \n", 256)),
    ("silent_tokens", cut("Here is a function that", 96)),
    ("silent_tokens", cut("MF-54", 96, expected="MF-54")),
    ("tool_json", completion(arguments='{"city": "Graz", "da')),
    ("tool_json", completion(arguments='{"city": "Graz" or "da', finish_reason="length")),
    ("tool_schema", completion(arguments='{"city": "Graz"}', tools=TOOLS)),
    ("tool_schema", completion(arguments='{"city": "a", "days": 1, "x": 2}', tools=STRICT)),
    ("tool_schema", completion(arguments="{}", tools=[{"function": {"name": "other"}}])),
    ("tool_schema", completion(arguments="[1]")),
    ("known_answer", completion("RB-1007", expected="RB-1001")),
    ("known_answer", cut("RB-2", expected="RB-1001")),
    ("known_answer", completion(arguments=CALL, expected={"city": "Graz", "days": 4})),
    ("known_answer", completion("It is dry.", expected=CALL, tools=TOOLS)),
]
HEALTHY = [
    "A song:\n\n" + CHORUS * 4,
    {"text": "A song:\n\n" + (CHORUS * 3).strip()},
    "Verse one.\n" + "We sail at dawn\n" * 6 + "We sail at dawn",
    "And they sang: " + "We shall not be moved! " * 3,
    "The labels are:\n" + "- positive\n" * 14,
    "The labels are:\n" + "positive\n" * 14 + "That is all of them.",
    "Results: " + "pass, " * 14 + "pass",
    "Results: " + "pass, " * 14 + "fail, and no more.",
    "Na na na na na na na na, hey hey hey hey hey hey, and good night.",
    cut(ENGLISH, 60),
    cut(
        "Lentokoneen moottorin huoltaminen vaatii tarkkuutta. Mekaanikko tarkistaa jokaisen osan",
        46,
    ),
    json.dumps({"mask": [1] * 5 + [0] * 60}),
    {"text": "The vector is " + str([0] * 40)},
    json.dumps({"seen": [False] * 15, "parent": [None] * 12, "n": 1}),
    completion(arguments=json.dumps({"weights": [0.5] * 30})),
    "The zero matrix:\n" + "0 0 0 0 0 0\n" * 6,
    "A googol is 1" + "0" * 100,
    "The first block's parent is 0x" + "0" * 64,
    "Tags: B-PER I-PER" + " O" * 30,
    "The board:\n" + "⬜⬜⬜⬜⬜⬜⬜⬜\n" * 8,
    "<div>" * 9 + "Hello" + "</div>" * 9,
    "id,a\n1," + "NULL," * 11 + "x",
    "Sing la la la la la la la la la la, and then stop.",
    "The linker is MKT" + "GGGGS" * 6 + "EVQLVESGG in this construct.",
    "It is iVBORw0KGgo+" + "AQID" * 14 + "eHl6 in base64.",
    "ChatML starts a turn with <|im_start|> and ends it with <|im_end|>.",
    "The **<pad>** token fills a batch.",
    "Russian is Привет. Chinese is 你好. Arabic is مرحبا. Hindi is नमस्ते.",
    "2",
    PROSE,
    "| a | b |\n|" + "-" * 40 + "|" + "-" * 40 + "|\n" + "| yes | yes |\n" * 12,
    cut("| name | value |\n|" + "-" * 70),
    "Report\n" + "=" * 80,
    "┌" + "─" * 60 + "┐\n│ done │\n└" + "─" * 60,
    "```python\nzeros = [" + "0, " * 40 + "]\nprint('!' * 3, '" + "!" * 40 + "')\n```",
    cut("```python\ngrid = [" + "None, " * 20),
    "```\n" + "hello world\n" * 12 + "```\nThat is what it prints.",
    "The repeat is CAGCAGCAGCAGCAGCAGCAGCAG, and the colour is #ababababababababababab here.",
    "Hahahahahahahahahahahahaha, that is very, very, very good!!!",
    "キャッシュの設定を確認してください。缓存已经清空。",
    "Hello: Привет, 你好, مرحبا, नमस्ते, 안녕하세요, สวัสดี, שלום",
    "- Привет\n- 你好\n- مرحبا\n- नमस्ते\n- 안녕하세요",
    "한국어로 漢字를 쓰고 API를 호출합니다.",
    "ChatML ends a turn with `<|im_end|>`:\n```\n<|im_start|>user\n```\nIn Haskell, a <|> b.",
    "A bad byte becomes the replacement character, \ufffd, when decoded.",
    "\x1b[31mred\x1b[0m\tand\r\nplain",
    "<think>Two and two.</think>4",
    cut("There are three things to check. The first is whether the", 12),
    cut("東京は\ufffd", 4),
    cut("1) one 2) two 3) three 4) four a) five b) six :) seven :) and"),
    cut("", 1),
    cut(
        "", usage={"completion_tokens": 256, "completion_tokens_details": {"reasoning_tokens": 256}}
    ),
    completion("Four.", tokens=900),
    thinking(PROSE, None, finish_reason="length", tokens=14),
    completion(arguments='{"city": "Graz", "da', finish_reason="length", tokens=20, tools=TOOLS),
    completion(arguments=""),
    completion(arguments='{"city": "Graz", "days": "3"}', tools=TOOLS),
    completion(" 4\n", expected=4),
    completion("<think>Two and two.</think>\n4", expected="4"),
    completion('{"days":3,"city":"Graz"}', expected=CALL),
    completion(arguments=CALL, expected={"name": "get_forecast", "arguments": CALL}),
    completion("go " * 30, expected="go " * 30),
    cut("RB-10", 4, expected="RB-1001"),
    cut("<think>The id was", 5, expected="RB-1001"),
    completion("Done.<|im_end|>", skip_special_tokens=False),
]


@pytest.mark.parametrize(("detector", "record"), DAMAGED, ids=range(len(DAMAGED)))
def test_damage_is_named(detector, record):
    found = row(record)
    assert (found["detector"], found["corrupt"]) == (detector, 1)
    assert found["reason"]


@pytest.mark.parametrize("record", HEALTHY, ids=range(len(HEALTHY)))
def test_look_alikes_are_healthy(record):
    found = row(record)
    assert (found["detector"], found["corrupt"]) == (None, 0)


def test_the_span_is_the_damage():
    found = row("東京 says so so so so so so so so, and then goes on as if nothing had happened.")
    assert found["text"][found["span_start"] : found["span_end"]].strip() == " ".join(["so"] * 8)


def test_a_wrong_type_is_only_remarked_on():
    found = row(completion(arguments='{"city": "Graz", "days": "3"}', tools=TOOLS))
    assert found["reason"] == "get_forecast: 'days' is not of type integer"


@pytest.mark.parametrize(("text", "label"), [(PROSE, True), (PROSE * 5, False)])
def test_a_label_outranks_the_detectors(text, label):
    assert row(completion(text, corrupt=label))["corrupt"] == label


@given(
    st.text("ghijklmn", min_size=3, max_size=20), st.integers(0, 40), st.sampled_from(["", "é東"])
)
def test_five_copies_of_a_word_are_found_wherever_they_lie(word, offset, lead):
    assume(len(set(word)) > 1)
    text = f"{lead}{'1234567890abcdefghij' * 2:.{offset}} {(word + ' ') * 5}{PROSE}"
    assert row(text)["detector"] == "stutter"


@settings(max_examples=15)
@given(st.lists(st.text(max_size=80), min_size=1, max_size=4), st.integers(1, 12))
def test_a_verdict_does_not_depend_on_its_neighbours(texts, copies):
    records = [cut(text * copies, 40) for text in texts]
    together = judged([read(record, 1)[0] for record in records])
    assert together["detector"].to_list() == [row(record)["detector"] for record in records]


def test_only_the_really_broken_public_responses_are_flagged(shared):
    manifest = json.loads((shared / "corpus/responses/manifest.json").read_text())
    flagged = {
        name: [at for at, flag in enumerate(flags, 1) if flag]
        for name, flags in false_alarms(shared).items()
    }
    assert flagged == {entry["file"]: entry["expect"]["broken_lines"] for entry in manifest}


def test_recorded_faults_are_found(shared):
    found = {genre: k / n for genre, (k, n) in recall(shared).items()}
    assert found["tool calls"] == found["known answers"] == 1
    assert found["prose and code"] >= 0.5
