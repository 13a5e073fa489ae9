"""Tells a command that was run from one that is only quoted, as in a hint or a list of processes.

Quotations take endless forms, so the forms of a real command are listed instead: a trace, a prompt,
a script's line, and a launcher's announcement.
"""

from collections.abc import Iterable

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.formats import MATCH_TIMEOUT_S

# What a logger, a CI job or a YAML list puts ahead of a line.
_STAMPS = (
    r"(?:\s++|\#\#\[group\]Run |\[[^\]]*+\]:?|\([^)]*+\)|[0-9]++[-/:][0-9:.,/TZ+-]++"
    r"|(?:INFO|DEBUG)\b(?::[\w.]++)?:?|[\w.-]++ ++\||[0-9]++:|[|-] )*"
)
_MARKED = regex_compile(
    rf"{_STAMPS}(?:(?P<trace>(?:[\w.-]+: )?\++(?:\S*[:>\]])?)"
    r"|\S+@[^$#%]{1,200}[$#%]|\S*\$|[^\s#]+ ?\#|(?<=\])\#|[%\u276f\u279c]) "
)
_WRAPPERS = (
    "exec|env|nohup|setsid|sudo|time|timeout|stdbuf|nice|numactl|taskset|srun|mpirun|torchrun|nsys"
    "|docker|podman|kubectl|apptainer|singularity|ssh|uvx?|poetry|conda|pixi|bash|sh|eval"
    "|cd|source|export|unset|trtllm-llmapi-launch"
)
_SCRIPT_LINE = regex_compile(
    r"(?P<lead>.*?)(?<![^\s=:])(?P<command>"
    r"""(?:[A-Z_][A-Z0-9_]*+=(?:"[^"]*+"|'[^']*+'|\S)*+;?\s++(?:&&\s++)?)*+"""
    rf"(?:(?:[\w./-]*/)?(?:{_WRAPPERS})\s.*"
    r"""|(?:[\w./~${}-]*python[0-9.]*|"?\$\S+)\s+(?:-\S+\s+)*|[\w./~${}-]*/)?)"""
)
_ANNOUNCEMENT = regex_compile(
    r"(?i)(?:(?:command|cmd|entrypoint|launch|start|spawn|exec|running)[^:=]{0,120}[:=]"
    r"|\b(?:launching|starting|spawning|executing|running|cmd|entrypoint))\s*$"
)
# These words make advice, a plan or a report of what stands after them.
_NOT_RUN = regex_compile(
    r"(?i)(?<![\w/.-])(?:examples?|e\.g|usage|hint|note|tip|todo|try|tried|use|used by|instead"
    r"|recommended|should|could|would|can|please|consider|suggest\w*|dry.run|previous\w*|already"
    r"|to (?:re)?(?:start|launch|run|serve|fix)|failed|killed|killing|exited|stopping|stale)(?![\w/-])"
)
# These commands only print or search for their arguments.
_TAKES_TEXT = regex_compile(
    r"(?<![^\s/])(?:echo|printf|log\w*|p?kill|killall|[pe]?grep|ps|sed|awk|which|alias|test|\[\[?)\s"
)
_JOB_NOTICE = regex_compile(
    r"(?i)(?:\[[0-9]+\][ +-]+(?:[0-9]+ )?|line [0-9]+: +[0-9]+ )"
    r"(?:killed|terminated|done|exit|stopped|suspended|running|abort|segmentation|hangup|interrupt|bus)"
)
# The lines between an introduction and the command that it introduces.
_BETWEEN = regex_compile(r"\s*(?:$|```|\#|(?:\$ )?(?:export|unset) )|.*\\$")
_SHOWS_COMMANDS = regex_compile(
    r'\s*File ".*", line [0-9]|.*[+$#] (?:ps|pgrep|history)\b|.*\b(?:COMMAND|CMD)$'
)


def shell_text(before: str, earlier: Iterable[str]) -> str | None:
    """The part of `before` that the shell read, or None if the command after it is only quoted.

    `before` stands ahead of a program's name, and `earlier` are the lines above, nearest first.
    """
    if is_quoted(before) or before.count("`") % 2 or _JOB_NOTICE.search(before):
        return None
    if marked := _MARKED.match(before, timeout=MATCH_TIMEOUT_S):
        text = before[marked.end() :]
        is_run = marked["trace"] or not is_introduced_as_text(earlier)
    elif line := _SCRIPT_LINE.fullmatch(before, timeout=MATCH_TIMEOUT_S):
        lead, text = line["lead"], line["command"]
        if regex.fullmatch(_STAMPS, lead, timeout=MATCH_TIMEOUT_S):
            is_run = not is_introduced_as_text(earlier)
        else:
            is_comment = lead.lstrip().startswith("#")
            is_run = _ANNOUNCEMENT.search(lead) and not (is_comment or _NOT_RUN.search(lead))
    else:
        return None
    last_command = regex.split("[;&|]", text)[-1]
    is_text = _TAKES_TEXT.search(last_command) or regex.search(r"(?<!\S)#", text)
    return text if is_run and not is_text else None


def is_marked(before: str) -> bool:
    """Whether a line begins with the mark of a trace or with a prompt."""
    return bool(_MARKED.match(before, timeout=MATCH_TIMEOUT_S))


def is_introduced_as_text(earlier: Iterable[str]) -> bool:
    """Whether the lines above, nearest first, show that what follows them was not run."""
    above = next((line[-500:] for line in earlier if not _BETWEEN.match(line)), "")
    return bool(_SHOWS_COMMANDS.match(above) or (above.endswith(":") and _NOT_RUN.search(above)))
