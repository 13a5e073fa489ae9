"""Every form in which responses are saved gives the same rows; look-alikes are left alone."""

import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscope_parsers import registry
from logscope_parsers.errors import BadInput
from logscope_parsers.frames import conform, schema
from logscope_parsers.reading.document import Document
from logscope_parsers.schemas import FACTS
from tests.parsing import parse
from tools.samples.responses import TOOLS, completion

GOOD, BAD = completion("It is dry.", id="a"), completion("It is \ufffd dry.", id="b")


def document(content, name):
    data = content if isinstance(content, bytes) else content.encode()
    return Document(name, lambda: io.BytesIO(data))


def tables(content, name="saved"):
    source = document(content, name)
    known = registry.recognise(source)
    assert known.kind in ("responses", "benchmark")
    stored = ("responses", "benchmarks", "problems", "marks", "settings")
    frames = {table: [pl.DataFrame(schema=schema(FACTS[table]))] for table in stored}
    for table, frame in known.parse(source):
        frames[table].append(conform(FACTS[table], frame))
    return {table: pl.concat(parts) for table, parts in frames.items()}


def rows(content, *columns, name="saved"):
    return tables(content, name)["responses"].sort("line_no", "item").select(columns).rows()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def chunk(id, finish=None, index=0, **delta):
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    return {"id": id, "object": "chat.completion.chunk", "choices": [choice]}


def events(*chunks):
    return "".join(f"data: {c if isinstance(c, str) else json.dumps(c)}\n\n" for c in chunks)


def batch(id, body, status=200):
    return {"custom_id": id, "response": {"status_code": status, "body": body}, "error": None}


PIECES = [
    chunk("a", content="It is"),
    chunk("b", content="It is \ufffd"),
    chunk("b", "stop", content=" dry."),
    chunk("a", "stop", content=" dry."),
]
OWN = [{"text": "It is dry."}, {"text": "It is \ufffd dry."}]
FORMS = {
    "json lines": lines(GOOD, BAD),
    "windows": b"\xef\xbb\xbf" + lines(GOOD, BAD).replace("\n", "\r\n\r\n").encode(),
    "powershell": lines(GOOD, BAD).encode("utf-16"),
    "glued": json.dumps(GOOD) + json.dumps(BAD),
    "a list": json.dumps([GOOD, BAD]),
    "an indented list": json.dumps([GOOD, BAD], indent=2),
    "jq": json.dumps(GOOD, indent=2) + "\n" + json.dumps(BAD, indent=2),
    "completions": lines(*({"object": "text_completion", "choices": [own]} for own in OWN)),
    "batch": lines(batch("1", GOOD), batch("2", BAD)),
    "older batch": lines(*({"custom_id": "1", "response": body} for body in (GOOD, BAD))),
    "events": "HTTP/1.1 200 OK\ncontent-type: text/event-stream\n\n: ping\n"
    + events(*PIECES, "[DONE]"),
    "chunks": lines(*PIECES),
    "own": lines(*OWN),
    "with NaN": lines(*(own | {"latency": float("nan")} for own in OWN)),
    "half a surrogate": lines(OWN[0], {"text": "It is \ud83d dry."}),
    "csv": "id,text\n1,It is dry.\n2,It is \ufffd dry.\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_responses(form):
    assert rows(FORMS[form], "text", "corrupt") == [("It is dry.", 0), ("It is \ufffd dry.", 1)]


def test_what_the_client_adds_is_kept():
    added = {"expected": "It is dry.", "session": 7, "concurrency": "32", "created": 1780000000}
    ((*values, ts),) = rows(lines(GOOD | added), "expected", "session", "concurrency", "ts")
    assert (values, str(ts)) == (["It is dry.", "7", 32], "2026-05-28 20:26:40")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("2026-06-03T15:05:00+02:00", "2026-06-03 13:05:00"),
        ("2026/06/03 13:05", "2026-06-03 13:05:00"),
        ("03.06.2026 13:05:00", "2026-06-03 13:05:00"),
        (1780491900000, "2026-06-03 13:05:00"),
        ("03/06/2026 13:05", "None"),
        (1.25, "None"),
    ],
)
def test_a_time_is_read_or_unknown_and_never_guessed(written, read):
    assert str(rows(lines({"text": "Dry.", "time": written}), "ts")[0][0]) == read


def test_each_choice_is_a_response_and_shares_no_usage():
    record = completion("One", finish_reason="length", tokens=200)
    record["choices"] *= 2
    assert rows(lines(record), "item", "corrupt") == [(0, 0), (1, 0)]


@pytest.mark.parametrize(
    "failed",
    [
        {"error": {"message": "overloaded"}},
        {"object": "error", "message": "overloaded", "code": 503},
        {"text": "", "error": "stalled"},
        {"text": "", "status": 500},
        {"text": None},
        completion("It", finish_reason="abort"),
        batch("1", {"error": {"message": "too long"}}, 400),
        {"custom_id": "1", "response": None, "error": {"message": "expired"}},
    ],
)
def test_a_failed_request_is_neither_clean_nor_corrupt(failed):
    (_, (trials, corrupt, error)) = rows(lines(GOOD, failed), "trials", "corrupt", "error")
    assert (trials, corrupt, bool(error)) == (0, None, True)


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_torn_line_is_named_and_not_judged(at):
    whole = [json.dumps(GOOD)] * 2
    found = tables("\n".join([*whole[:at], json.dumps(BAD)[:70], *whole[at:]]))
    assert found["problems"]["line_no"].to_list() == [at + 1]
    assert found["responses"]["corrupt"].to_list() == [0, 0]


def test_a_torn_list_gives_what_it_holds():
    found = tables(json.dumps([GOOD, BAD], indent=1)[:-40])
    assert (found["responses"].height, found["problems"].height) == (1, 1)


def test_a_first_record_longer_than_the_head_is_recognised():
    long = " ".join(map(str, range(30_000)))
    assert rows(lines(completion(long)), "text") == [(long,)]
    assert rows(lines({"text": long}), "text", name="out.jsonl") == [(long,)]


def test_streamed_tool_calls_are_joined_by_index():
    def piece(index, **function):
        return chunk("a", tool_calls=[{"index": index, "function": function}])

    stream = events(
        piece(0, name="get_forecast", arguments='{"city"'),
        piece(1, name="get_time", arguments="{"),
        piece(0, arguments=': "Graz"}'),
        piece(1, arguments="}"),
        chunk("a", "tool_calls"),
        {"id": "a", "choices": [], "usage": {"completion_tokens": 21}},
    )
    ((calls, tokens, corrupt),) = rows(stream, "tool_calls", "completion_tokens", "corrupt")
    assert [call["arguments"] for call in json.loads(calls)] == ['{"city": "Graz"}', "{}"]
    assert (tokens, corrupt) == (21, 0)


@pytest.mark.parametrize(
    "ending", [[], [{"error": {"message": "died"}}], ['{"id": "a", "cho', chunk("a", "stop")]]
)
def test_a_broken_stream_is_one_failed_request(ending):
    assert rows(events(chunk("a", content="It"), *ending), "trials") == [(0,)]


def test_streams_that_share_an_id_are_told_apart():
    one = [chunk("x", content="It is dry."), chunk("x", "stop")]
    assert rows(events(*one, *one), "text") == [("It is dry.",)] * 2


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8))
def test_a_stream_joins_to_its_text(pieces):
    stream = events(*(chunk("a", content=piece) for piece in pieces), chunk("a", "stop"))
    assert rows(stream, "text") == [("".join(pieces),)]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["message", "delta", "text", "function", "name"]), inner)
    ),
    max_leaves=5,
)
KEYS = "choices text tools tool_calls expected corrupt trials session concurrency usage created"


@given(
    st.lists(
        st.dictionaries(st.sampled_from([*KEYS.split(), "response", "run"]), VALUES), max_size=4
    )
)
def test_no_record_costs_the_others(odd):
    found = rows(lines(GOOD, *odd, BAD), "response_id", "corrupt")
    assert (found[0], found[-1]) == (("a", 0), ("b", 1))


def test_secrets_are_masked_after_judging():
    secret = "Set it so:\napi_key = 'sk-12345678'\n\ufffd"
    found = tables(lines(completion(secret, expected=secret + "x", tools=TOOLS)))["responses"]
    assert "sk-12345678" not in str(found.rows())
    assert found["text"][0] == "Set it so:\napi_key = '<masked>'\n\ufffd"


@pytest.mark.parametrize(
    "table",
    [
        'text,corrupt\n"One, two\nthree",yes\nFour,0\n',
        'Monday\'s run\n\n TEXT ;Corrupt;\n"One, two\nthree";TRUE;\n;;\nFour;FALSE;\n',
        '```csv\nid,text,corrupt\n1,"One, two\nthree",y\n2,Four,n\nTotal,,1\n```\n',
        'text\tcorrupt\r\n"One, two\r\nthree"\t1\r\ntext\tcorrupt\r\nFour\tno',
    ],
)
def test_a_table_is_read_however_it_was_saved(table):
    assert rows(table, "text", "corrupt", name="r.csv") == [("One, two\nthree", 1), ("Four", 0)]


@pytest.mark.parametrize("row", ["2,One,perhaps", "2,One, two,no", "2", '2,"One'])
def test_a_doubtful_row_is_named_and_not_judged(row):
    found = tables(f"id,text,corrupt\n1,Four,no\n{row}\n", "r.csv")
    assert (found["responses"].height, found["problems"]["line_no"].to_list()) == (1, [3])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", "prompt,reply\nHi,Hello\n", "Looked for `text`.*found prompt, reply"),
        ("responses.jsonl", lines({"reply": "Hello"}), "line 1: it has none of `text`"),
        ("r.csv", "id,text\n1,café\n".encode("cp1252"), "save it as UTF-8"),
        ("r.csv", "run,trials,corrupt\na,10,12\n", "line 2: corrupt is '12' and trials is '10'"),
        ("r.csv", "run,tok/s\na,998\nb,1.002\n", "'1.002' can be read in two ways"),
        ("r.csv", "run,throughput\na,4 req/s\n", "line 2: the throughput is '4 req/s'"),
        ("r.csv", "tok/s,tp\n" + "500,1\n" * 31, "they seem to be samples"),
        (
            "r.md",
            "|corrupt|\n|-|\n|9/80|\n\nAfter\n\n|corrupt|\n|-|\n|0/80|\n",
            "line 7 starts a second",
        ),
    ],
)
def test_an_unusable_file_is_told_why(name, content, message):
    with pytest.raises(BadInput, match=message):
        tables(content, name)


def test_a_table_of_counts_gives_runs_and_their_config():
    table = (
        "Run,KV dtype,NCCL_PXN_DISABLE,Trials,Corrupt,Notes\n"
        'a,bf16,1,"1,000",12,x\nb,BF16,,80,0,y\nTotal,,,1080,12,\n'
    )
    found = tables(table, "r.csv")
    assert found["responses"].select("tag", "trials", "corrupt").rows() == [
        ("a", 1000, 12),
        ("b", 80, 0),
    ]
    assert found["marks"]["value"].to_list() == ["a", "b"]
    assert found["settings"].select("tag", "key", "value").rows() == [
        ("a", "kv_dtype", "bf16"),
        ("a", "NCCL_PXN_DISABLE", "1"),
        ("b", "kv_dtype", "bf16"),
    ]


@pytest.mark.parametrize(
    ("table", "runs"),
    [
        ("trials,corrupt\n80,12\n", []),
        ("tp,trials,corrupt\n1,80,12\n2,80,0\n", ["r-1", "r-2"]),
        ("run,tp,trials,corrupt\na,1,80,12\na,1,80,9\na,2,80,0\n", ["a", "a#2"]),
        ("run,tok/s\nold,560\nOld ,566\nnew,561\n", ["old", "new"]),
        ("low_latency,p99_latency_ms,corrupt\n1,5,9/80\n1,6,7/80\n0,7,0/80\n", ["r-1", "r-2"]),
        ("run,text\na,One\nb,Two\n", ["a", "b"]),
        ("run,text\na,One\na,Two\n", []),
        ("run,text\n1,One\n2,Two\n", []),
    ],
)
def test_rows_of_different_experiments_are_never_pooled(table, runs):
    assert tables(table, "r.csv")["marks"]["value"].to_list() == runs


@pytest.mark.parametrize(
    "table",
    [
        "| run | graph | trials | corrupt |\n|---|---|--:|:-:|\n| a | on | 80 | 12 |\n| b | off | 80 | 0 |",
        (
            "# Monday, so far\n\nRun | Graph | Corrupted\n-|-|-\n**a** | `on` | 12/80 (15%)\n"
            "b | off | 0 of 80\n\nNext: overlap | pdl.\n"
        ),
        "+---+\n| Config | graph | corrupt |\n+---+\n| a | on | 12/80 |\n+---+\n| b | off | 0/80 |\n+---+\n",
        "run,graph,corrupt\na,on,12/80\nb,off,0/80\n",
    ],
)
def test_counts_as_people_paste_them(table):
    found = tables(table, "notes.md")
    assert found["responses"].select("tag", "corrupt", "trials").rows() == [
        ("a", 12, 80),
        ("b", 0, 80),
    ]
    assert found["settings"].select("key", "value").rows() == [("graph", "on"), ("graph", "off")]


@pytest.mark.parametrize(
    "table",
    [
        "run,concurrency,input_len,tp,throughput,median_ttft_ms\na,32,1024,2,2060.5,88\n",
        "Run;Batch size;Input len;TP;Throughput (tok/s)\na;32;1024;2;2.060,5\n",
        (
            "| run | bs | input len | tp | input throughput (tok/s) | output throughput (tok/s) |\n"
            "|-|-|-|-|-|-|\n| a | 32 | 1024 | 2 | 9,000 | 2,060.5 tok/s |\n"
        ),
    ],
)
def test_throughput_as_people_paste_it(table):
    found = tables(table)
    measured = found["benchmarks"].select("tag", "max_concurrency", "dataset", "throughput")
    assert measured.rows() == [("a", 32, "input_len 1024", 2060.5)]
    assert found["settings"].select("key", "value").rows() == [("tp", "2")]


@given(st.lists(st.text("ab|\\-:* \n,1/", max_size=20), max_size=4))
def test_no_later_row_of_a_markdown_table_costs_the_first(odd):
    table = "| run | corrupt |\n|-|-|\n| first | 1/9 |\n" + "\n".join(odd)
    assert rows(table, "corrupt", "trials")[0] == (1, 9)


LINE = "[2026-01-05 10:00:00 TP0] Decode batch, #running-req: 1, #token: 5"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("responses-json.log", lines({"log": json.dumps(GOOD), "stream": "stdout", "time": "t"})),
        ("journal.json", lines({"MESSAGE": LINE, "__CURSOR": "s"})),
        ("dynamo.jsonl", lines({"time": "t", "level": "ERROR", "message": "m", "error": "e"})),
        ("loki.jsonl", lines({"labels": {}, "line": LINE, "timestamp": "t"})),
        ("loguru.jsonl", lines({"text": "ready", "record": {}})),
        ("export.jsonl", lines({"timestamp": 1, "text": LINE})),
        ("cloudwatch.json", json.dumps({"events": [{"message": json.dumps(GOOD)}]}, indent=1)),
        ("cloudwatch.csv", f'@timestamp,@message\n2026-01-05 10:00:00,"{LINE}"\n'),
        ("export.csv", f'when,text\n2026-01-05 10:00:00,"{LINE}"\n'),
        ("export.csv", f'when,content\n2026-01-05 10:00:00,"{LINE}"\n'),
        ("config.json", json.dumps({"model_type": "llama", "text_config": {}}, indent=2)),
        ("quiz.jsonl", lines({"question": "?", "choices": [{"text": "A", "label": "a"}]})),
        ("prompts.jsonl", lines({"text": "Tell me a story."})),
        ("load.jsonl", lines({"text": "Tell me a story.", "sampling_params": {}})),
        ("in.jsonl", lines({"custom_id": "1", "method": "POST", "body": {"messages": []}})),
        ("server.log", f"{LINE}\n{json.dumps(GOOD)}\n{LINE}\n"),
        ("server.log", f"ready\n{LINE}\n| bs | tok/s |\n|-|-|\n| 1 | 90 |\n"),
        ("README.md", "| field | text |\n|-|-|\n| a | The first. |\n"),
        ("notes.txt", "We measured latency, throughput, and cost\nat noon, twice, by hand\n"),
        ("server.log", "loading image, text, audio\nready\n" + LINE),
        ("server.log", "INFO: started\nWARNING: slow\nINFO: ready\n" + json.dumps(GOOD)),
    ],
)
def test_other_files_are_not_claimed(name, content):
    known = registry.recognise(document(content, name))
    assert known is None or known.kind not in ("responses", "benchmark")


@given(st.text(max_size=40), st.text(min_size=1, max_size=40))
def test_a_logged_request_gives_its_text(prompt, text):
    meta = {"id": "r", "finish_reason": {"type": "stop"}, "completion_tokens": 2}
    out = {"text": text, "output_ids": [1, 2], "meta_info": meta}
    line = f"[2026-01-05 10:00:00] Finish: obj=GenerateReqInput(text={prompt!r}), out={out!r}\n"
    assert parse(line)["responses"]["text"].to_list() == [text]


def test_a_request_logged_as_json_is_read_though_its_ids_are_masked():
    out = {"text": "Dry.", "output_ids": [1, 2], "meta_info": {"finish_reason": {"type": "stop"}}}
    line = "[2026-01-05 10:00:00] " + lines({"event": "request.finished", "obj": {}, "out": out})
    assert parse(line)["responses"].select("text", "corrupt").rows() == [("Dry.", 0)]


def test_recorded_streams_equal_the_whole_replies(shared):
    folder = shared / "recordings/responses/server"
    columns = ("text", "finish_reason", "corrupt")
    streamed = [rows((folder / f"stream-{n}.sse").read_bytes(), *columns)[0] for n in (1, 2, 3)]
    whole = rows((folder / "responses.jsonl").read_bytes(), *columns)
    assert streamed == whole
    one, other = (
        rows((folder / f"completion.{x}").read_bytes(), *columns) for x in ("json", "sse")
    )
    assert one == other


def test_an_export_that_opens_with_a_traceback_is_left_to_be_read_as_a_log():
    export = "Date,Host,Service,Content\n" + "2026-01-05T10:00:00.000Z,h,vllm,  raise error\n" * 3
    assert registry.recognise(document(export, "export.csv")) is None


def test_a_secret_in_the_name_of_a_model_is_masked():
    [(model,)] = rows(lines(GOOD | {"model": "http://user:hunter2pass@example.com/m"}), "model")
    assert "hunter2pass" not in model
