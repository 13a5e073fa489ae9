"""Results of lm-evaluation-harness: its JSON file, and the table that it prints."""

from collections.abc import Iterator, Mapping
from typing import Any

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.responses.json_objects import objects
from logscope_parsers.responses.repeats import digest
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.results import fields
from logscope_parsers.results.fields import at, mapping, number, text, whole

_MAX_TABLE_ROWS = 1000
_LINES_ABOVE = 3
_NO_ACCURACY = regex_compile(
    r"perplexity|ppl|bits_per|bleu|chrf|^ter$|brier|mcc|stderr|^sample|^alias$|^name$|_diff$"
)
_OPENING = regex_compile(r'\s*+\{.*?"results"\s*+:\s*+\{', regex.S)
_SIGNS = regex_compile(
    r'"(?:lm_eval_version|n-shot|\w+_stderr(?:,[^"]*)?|(?:acc|exact_match),[^"]+)"'
)
_MODEL = regex_compile(r"""\b(?:pretrained|model)(?:=|': ')(?P<model>[^,')\s]+)""")
_RULE = regex_compile(r"[\s|:-]*")


def _is_accuracy(metric: str, value: float | None, higher_is_better: object) -> bool:
    """Whether a metric is a share of right answers, unlike perplexity or BLEU."""
    is_share = value is not None and value <= 1
    return is_share and higher_is_better is not False and not _NO_ACCURACY.search(metric)


def _evaluation(**values: Any) -> Row:
    row = {"harness": "lm-eval", **values}
    if row["filter"] == "none":
        row["filter"] = None
    return "evaluations", row | {"digest": digest(row)}


def _recognise(document: Document) -> bool:
    head = document.head_text
    return '"results"' in head and bool(_OPENING.match(head) and _SIGNS.search(head))


def _task_rows(report: Mapping[str, Any], task: str, is_subtask: bool) -> Iterator[Row]:
    def of_task(key: str) -> Any:
        return mapping(report.get(key)).get(task)

    results = mapping(of_task("results"))
    questions = at(of_task("n-samples"), "effective") or at(results, "sample_len", "samples")
    for key, value in results.items():
        metric, comma, name = key.partition(",")
        if _is_accuracy(metric, number(value), mapping(of_task("higher_is_better")).get(metric)):
            yield _evaluation(
                model=text(report.get("model_name")),
                task=text(task),
                subtask=is_subtask,
                metric=text(metric),
                filter=text(name),
                shots=whole(of_task("n-shot")),
                score=number(value),
                stderr=number(results.get(f"{metric}_stderr{comma}{name}")),
                questions=whole(questions) or None,
                ts=fields.moment(report.get("date")),
            )


def _file_rows(document: Document) -> Iterator[Row]:
    for entry in objects(document.text(fields.MAX_FILE_CHARS)):
        if isinstance(entry, Unreadable):
            yield "problems", entry._asdict()
            continue
        line_no, report = entry
        groups = mapping(report.get("group_subtasks"))
        scored = {
            name for name, own in mapping(report.get("results")).items() if len(mapping(own)) > 2
        }
        subtasks = {
            str(task)
            for group, tasks in groups.items()
            if group in scored and isinstance(tasks, list)
            for task in tasks
        }
        rows = [
            row
            for task in mapping(report.get("results"))
            for row in _task_rows(report, task, task in subtasks)
        ]
        if not rows:
            raise BadInput("its `results` hold no accuracy, such as `acc` or `exact_match`")
        for item, (table, row) in enumerate(rows):
            yield table, row | {"line_no": line_no, "item": item}


def _parse(document: Document) -> Output:
    return from_rows(_file_rows(document))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().removeprefix("|").removesuffix("|").split("|")]


def _table_rows(record: Record, context: Context) -> Iterator[tuple[Record, dict[str, str]]]:
    """The rows by column. An empty cell for the task, filter or shots repeats the one above."""
    names = [cell.lower() for cell in _cells(record.message)]
    names[0] = "task"
    above: dict[str, str] = {}
    for later in context.following(record, _MAX_TABLE_ROWS):
        if not later.message.lstrip().startswith("|") or "Metric" in later.message:
            return
        if _RULE.fullmatch(later.message):
            continue
        cells = _cells(later.message)
        row = dict(zip(names, cells, strict=False)) if len(cells) == len(names) else {}
        if row and not row["task"]:
            row |= {key: row.get(key) or above.get(key, "") for key in ("task", "filter", "n-shot")}
        above = row or above
        yield later, row


def _table(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    above = (earlier.message for earlier in context.preceding(record, _LINES_ABOVE))
    model = next(filter(None, map(_MODEL.search, above)), None)
    in_scored_group = False
    for line, row in _table_rows(record, context):
        if not row:
            why = "a row of lm-eval's table has more or fewer cells than its header"
            table, values = fields.lacking("evaluation", why)
            yield table, values | line.place()
            continue
        score, is_indented = number(row["value"]), row["task"].startswith("-")
        if not is_indented:
            in_scored_group = score is not None
        if _is_accuracy(row["metric"], score, "↓" not in line.message):
            table, values = _evaluation(
                model=model["model"] if model else None,
                task=row["task"].lstrip("- "),
                subtask=is_indented and in_scored_group,
                metric=row["metric"],
                filter=row.get("filter") or None,
                shots=whole(row.get("n-shot")),
                score=score,
                stderr=number(row.get("stderr")),
            )
            yield table, values | line.place()


FILE = DocumentFormat("lm-eval", "evaluation", _recognise, _parse)
TABLE = LineFormat(
    name="lm_eval_table",
    trigger=r"\| *Stderr",
    pattern=r"\s*\| *(?:Tasks?|Groups) *\|.*\| *Metric *\|.*\bValue *\|.*Stderr",
    build=_table,
    samples={
        "vllm (pretrained=org/model,dtype=auto), gen_kwargs: (None), limit: None\n"
        "|Tasks|Version|Filter|n-shot|Metric|   |Value |   |Stderr|\n"
        "|-----|------:|------|-----:|------|---|-----:|---|-----:|\n"
        "|gsm8k|      3|strict-match|5|exact_match|↑  |0.7500|±  |0.0119|": {
            "model": "org/model",
            "task": "gsm8k",
            "filter": "strict-match",
            "shots": 5,
            "score": 0.75,
            "stderr": 0.0119,
        }
    },
)
