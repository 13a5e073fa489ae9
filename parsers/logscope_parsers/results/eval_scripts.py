"""The closing lines of the engines' own accuracy scripts.

Wrappers repeat the score, and write 0 when the client died. So a score counts only where it stands
among the other lines of its script.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.formats import Context, LineFormat, Record
from logscope_parsers.frames import Row
from logscope_parsers.responses.repeats import digest
from logscope_parsers.results.fields import lacking, number, whole

_LINES_AFTER = 12
_LINES_BEFORE = 5000  # a progress bar may take a line for each question
_FEW_FAILED = 0.002  # of the questions: too few to move a score beyond its noise
_FIGURE = r"\d+(?:\.\d+)?"
_AFTER_A_BAR = r"(?:.*(?:it/s|s/it)\])?\s*"
_FIELD = regex_compile(rf"\s*+(?P<label>[A-Za-z ]++):\s*+(?P<value>{_FIGURE})")
_FIELDS = {
    "invalid": "invalid",
    "invalid responses": "invalid",
    "latency": "duration_s",
    "total latency": "duration_s",
    "questions per second": "question_rate",
    "total output tokens": "output_tokens",
    "output throughput": "throughput",
    "output tokens per second": "throughput",
}
_RESULT = regex_compile(rf"{_AFTER_A_BAR}(?:Accuracy|Score|Scores): ")
_FINISHED_BAR = regex_compile(r"100%\|[^|]*+\| *+(\d++)/\1 \[[^]]*?(?:it/s|s/it)")
_FAILED_REQUEST = regex_compile(
    r"Error calling vLLM|All retry attempts exhausted|Bad Request Error|Error in stream_executor"
)
_ATTEMPT_ENDED = regex_compile(r"Traceback \(most recent call last\)")
_REPORT = regex_compile(r"Writing re\w+ to (?:\S*/)?(?P<task>[a-z\d]+(?:_(?:en|pro|v\d))?)_")


def _fields(lines: list[str]) -> dict[str, float | None]:
    """The figures of the script's closing lines, by column."""
    rows = takewhile(bool, (_FIELD.match(line) for line in lines if line.strip()))
    labelled = [(row["label"].lower(), row["value"]) for row in rows if row]
    own = takewhile(lambda pair: pair[0] in _FIELDS, labelled)
    return {_FIELDS[label]: number(value) for label, value in own}


def _pass_before(record: Record, context: Context) -> list[str]:
    """The lines since the previous result or crash of the client, nearest first."""
    lines = [record.message]
    for earlier in context.preceding(record, _LINES_BEFORE):
        if _RESULT.match(earlier.message) or _ATTEMPT_ENDED.match(earlier.message):
            break
        lines.append(earlier.message)
    return lines


def _questions(before: list[str], fields: dict[str, float | None]) -> int | None:
    rate, seconds = fields.get("question_rate"), fields.get("duration_s")
    bar = next(filter(None, map(_FINISHED_BAR.search, before[:_LINES_AFTER])), None)
    return whole(bar[1] if bar else rate and seconds and rate * seconds) or None


def _why_no_measurement(
    score: float, before: list[str], fields: dict[str, float | None]
) -> str | None:
    failed = sum(bool(_FAILED_REQUEST.search(line)) for line in before)
    if failed > _FEW_FAILED * (_questions(before, fields) or 0):
        return f"{failed:,} of its requests failed"
    generated = [fields[key] for key in ("output_tokens", "throughput") if key in fields]
    if score or any(generated):
        return None
    if generated:
        return "the server generated no tokens"
    if (fields.get("invalid") or 0) >= 1:
        return "no answer was valid, and nothing shows that the server answered"
    return None


def _evaluation(
    harness: str, task: str | None, score: float, before: list[str], fields: dict[str, float | None]
) -> Row:
    if score > 1:
        return lacking("evaluation", f"an accuracy of {score:g} is no share between 0 and 1")
    questions, invalid = _questions(before, fields), fields.get("invalid")
    if invalid and invalid > 1:  # some scripts print a count
        invalid = min(1, invalid / questions) if questions else None
    error = _why_no_measurement(score, before, fields)
    row: dict[str, Any] = {
        "harness": harness,
        "task": task,
        "metric": "accuracy",
        "score": None if error else score,
        "questions": questions,
        "invalid": invalid,
        "error": error,
        "duration_s": fields.get("duration_s"),
        "throughput": fields.get("throughput"),
    }
    # Without its duration, a pass cannot be told from another with the same score.
    return "evaluations", row | {"digest": digest(row) if row["duration_s"] else None}


def _gsm8k(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    after = [later.message for later in context.following(record, _LINES_AFTER)]
    fields = _fields(after)
    if "invalid" in fields:
        is_vllm = any("invalid responses" in line.lower() for line in after)
        harness = "vllm" if is_vllm else "sglang"
        before = _pass_before(record, context)
        yield _evaluation(harness, "gsm8k", float(match["score"]), before, fields)


def _run_eval(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    after = [later.message for later in context.following(record, _LINES_AFTER)]
    before = _pass_before(record, context)
    above = next((line for line in before[1:] if line.strip()), "")
    if "Total latency:" not in above and not regex.match(r"\s*Repeat: \d+, mean:", above):
        return
    fields = _fields([above[above.find("Total latency:") :]]) | _fields(after)
    own = takewhile(lambda line: not _RESULT.match(line), after)
    report = next(filter(None, map(_REPORT.search, own)), None)
    for score in regex.findall(_FIGURE, match["scores"]):
        task = report["task"] if report else None
        yield _evaluation("sglang run_eval", task, float(score), before, fields)


FORMATS = (
    LineFormat(
        name="gsm8k_result",
        trigger="Accuracy: ",
        pattern=rf"{_AFTER_A_BAR}Accuracy: +(?P<score>{_FIGURE})\s*$",
        build=_gsm8k,
        samples={
            "Accuracy: 0.945\nInvalid: 0.005\nLatency: 20.500 s\n"
            "Output throughput: 1000.000 token/s": {
                "harness": "sglang",
                "score": 0.945,
                "invalid": 0.005,
                "duration_s": 20.5,
            },
            "Accuracy: 0.750\nInvalid responses: 0.010\nTotal latency: 40.000 s\n"
            "Questions per second: 12.500": {"harness": "vllm", "score": 0.75, "questions": 500},
            "Accuracy: 0.000\nInvalid responses: 1.000\nTotal latency: 0.400 s\n"
            "Total output tokens: 0": {"score": None, "error": "the server generated no tokens"},
        },
    ),
    LineFormat(
        name="run_eval_result",
        trigger="Score: |Scores: ",
        pattern=rf"\s*Scores?: +(?P<scores>{_FIGURE}|\[[\d.,' ]+\])\s*$",
        build=_run_eval,
        samples={
            "Total latency: 31.000 s\nScore: 0.810\n"
            "Writing report to /tmp/mgsm_en_org_model.html": {"task": "mgsm_en", "score": 0.81}
        },
    ),
)
