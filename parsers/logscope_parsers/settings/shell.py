"""Reads shell text without running it: its commands, their words, and the variables that they set."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.engine import UNSET

_MAX_CHARS = 1 << 16
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+')"""
# A program that prints the command it starts joins the words with spaces, and quotes none.
_BARE_JSON = regex_compile(
    rf"""{_STRING}(*SKIP)(*FAIL)
    |(?<=[ =])(?=\{{\s*["']|\[\s*["'{{0-9])
     (?P<nested>[{{\[](?:{_STRING}|[^"'{{}}\[\]]++|(?&nested))*+(?:[}}\]]|["'].*|$))""",
    regex.X,
)
_SEPARATOR = regex_compile(rf"(?:{_STRING}|\\.|(?<!\S)#.*|>&|&>)(*SKIP)(*FAIL)|[;&|]+")
_REDIRECTION = regex_compile(r"[0-9&]?[<>](?!masked>)")
_ASSIGNMENT = regex_compile(r"([A-Za-z_]\w*)=(.*)", regex.S)
_TRACE = regex_compile(r"\s*(\++) ")
_PROMPT = regex_compile(r"\s*(?:\S+@\S+[$#%]|\$) ")
# What these commands start does not inherit the shell's variables.
_NEW_ENVIRONMENT = regex_compile(
    r"(?<![^ /])(?:env (?:-i?|--ignore-environment)|sudo(?! -E| --preserve-env)|ssh"
    r"|(?:docker|podman|kubectl) (?:run|exec))(?!\S)"
)


def commands(text: str) -> list[list[str]]:
    """The words of each command on a line, up to a redirection or an unclosed quote."""
    quoted = _BARE_JSON.sub(lambda json: shlex.quote(json[0]), text[:_MAX_CHARS])
    return [_words(command) for command in _SEPARATOR.split(quoted)]


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):
        for word in lexer:
            if _REDIRECTION.match(word):
                break
            words.append(word)
    return words


def trace_depth(line: str) -> int:
    """How deeply nested the command is that `set -x` printed; 0 for any other line."""
    trace = _TRACE.match(line)
    return len(trace[1]) if trace else 0


def without_prompt(line: str) -> str:
    lead = _TRACE.match(line) or _PROMPT.match(line)
    return line[lead.end() :] if lead else line


def assignments(words: Iterable[str]) -> dict[str, str]:
    return {found[1]: found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word))}


def only_assigns(words: list[str]) -> bool:
    return all(map(_ASSIGNMENT.fullmatch, words))


def exports(words: list[str]) -> dict[str, str]:
    """What a command does to the environment of all later commands."""
    if words[:1] == ["unset"] or words[:2] == ["export", "-n"]:
        return {word.partition("=")[0]: UNSET for word in words[1:] if not word.startswith("-")}
    return assignments(words) if words[:1] == ["export"] or words[:2] == ["declare", "-x"] else {}


class Environment:
    """Follows a script or a trace, to tell which variables its next command gets."""

    def __init__(self) -> None:
        self._exported: dict[str, str] = {}
        self._assigned: dict[str, str] = {}
        # `set -x` prints `A=1 command` as two lines, just as it prints `A=1; command`.
        self._for_next: dict[str, str] = {}
        self._depth = 0

    def run(self, words: list[str], depth: int) -> None:
        """Take one command. `depth` is that of its trace."""
        if only_assigns(words):
            self._assign(assignments(words), depth)
            return
        # The commands of a pipeline are traced in any order, and a substitution comes first.
        if 0 < depth <= self._depth and words[0] != "tee":
            for name, value in self._for_next.items():
                if self._exported.get(name, UNSET) not in (UNSET, value):
                    self._exported[name] += f" or {value}"
            self._for_next = {}
        if words[0] == "export":
            self._exported |= {n: self._assigned[n] for n in words[1:] if n in self._assigned}
        self._exported |= exports(words)

    def _assign(self, values: dict[str, str], depth: int) -> None:
        self._assigned |= values
        if depth:
            self._for_next |= values
            self._depth = depth
        else:
            self._exported |= {
                name: value
                for name, value in values.items()
                if self._exported.get(name, UNSET) != UNSET
            }

    def of_command(self, words: list[str]) -> dict[str, str]:
        """The variables of a program, given the words that stand ahead of its name."""
        values, text = self._exported | self._for_next | assignments(words), " ".join(words)
        if barrier := _NEW_ENVIRONMENT.search(text):
            passed = {word.partition("=")[0] for word in text[barrier.end() :].split()}
            values = {name: value if name in passed else UNSET for name, value in values.items()}
        removed = regex.findall(r"(?<=\benv .*)(?<!\S)(?:-u ?|--unset[ =])(\w+)(?!.* \1=)", text)
        return values | dict.fromkeys(removed, UNSET)
