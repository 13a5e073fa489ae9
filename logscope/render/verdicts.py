"""Verdicts as text, Markdown and JUnit XML. Each answers first."""

from collections.abc import Iterator, Sequence

from logscope.checks.verdict import Outcome, Skip, Verdict
from logscope.render.escaping import cite, markdown, printable
from logscope.render.text import BLANK, Line, Styled, labelled, sentence

_NONE_APPLIES = "No check applies to this run."
_STYLES = {
    Outcome.PASS: "bold green",
    Outcome.FAIL: "bold red",
    Outcome.INCONCLUSIVE: "bold yellow",
}


def subject(verdict: Verdict) -> str:
    """`run later, baseline monday, bs <= 32`."""
    baseline = f"baseline {verdict.baseline}" if verdict.baseline else "no baseline"
    return (
        ", ".join(filter(None, (f"run {verdict.run}", baseline, verdict.scope)))
        if verdict.run
        else ""
    )


def _labelled_parts(verdict: Verdict) -> list[tuple[str, str]]:
    parts = {
        "Assumes": "; ".join(verdict.assumptions),
        "Evidence": ", ".join(map(cite, verdict.evidence)),
        "Next": verdict.next_step,
    }
    return [(label, text) for label, text in parts.items() if text]


def as_text(verdicts: Sequence[Verdict], skipped: Sequence[Skip] = ()) -> Iterator[Line]:
    for at, verdict in enumerate(verdicts):
        if at:
            yield BLANK
        outcome = Styled(verdict.verdict, _STYLES[verdict.verdict])
        yield Line([outcome, "  ", Styled(verdict.check, "bold"), "   ", subject(verdict)], 2)
        yield from map(sentence, (verdict.summary, *verdict.details))
        yield from (labelled(*part) for part in _labelled_parts(verdict))
    if skipped:
        yield BLANK if verdicts else Line([_NONE_APPLIES])
        yield sentence(f"Skipped: {skip_list(skipped)}", 0, "dim")


def skip_list(skipped: Sequence[Skip]) -> str:
    by_reason: dict[str, list[str]] = {}
    for check, reason in skipped:
        by_reason.setdefault(reason, []).append(check)
    return (
        "; ".join(f"{', '.join(checks)} ({reason})" for reason, checks in by_reason.items()) + "."
    )


def as_markdown(verdicts: Sequence[Verdict], skipped: Sequence[Skip] = ()) -> str:
    blocks = [] if verdicts else [_NONE_APPLIES]
    for verdict in verdicts:
        blocks.append(f"### {verdict.verdict}: {verdict.check}")
        blocks += map(markdown, filter(None, (subject(verdict), verdict.summary, *verdict.details)))
        blocks.append(
            "\n".join(f"- **{k}:** {markdown(text)}" for k, text in _labelled_parts(verdict))
        )
    if skipped:
        blocks.append(f"Skipped: {markdown(skip_list(skipped))}")
    return "\n\n".join(filter(None, blocks))


def as_junit(verdicts: Sequence[Verdict], skipped: Sequence[Skip] = ()) -> str:
    """FAIL is a failure. INCONCLUSIVE is an error, since CI shows a skipped test as green."""
    from xml.etree import ElementTree

    suites = ElementTree.Element("testsuites")
    if not verdicts:
        verdicts = [Verdict("verify", Outcome.INCONCLUSIVE, None, None, _NONE_APPLIES)]
    outcomes = [verdict.verdict for verdict in verdicts]
    totals = {
        "tests": len(verdicts) + len(skipped),
        "failures": outcomes.count(Outcome.FAIL),
        "errors": outcomes.count(Outcome.INCONCLUSIVE),
        "skipped": len(skipped),
    }
    suite = ElementTree.SubElement(
        suites, "testsuite", {k: str(n) for k, n in totals.items()}, name="logscope"
    )
    for verdict in verdicts:
        case = ElementTree.SubElement(suite, "testcase", name=verdict.check, classname="logscope")
        tag = {Outcome.FAIL: "failure", Outcome.INCONCLUSIVE: "error"}.get(verdict.verdict)
        about = (
            {"type": verdict.verdict.value, "message": printable(verdict.summary)} if tag else {}
        )
        body = ElementTree.SubElement(case, tag or "system-out", about)
        body.text = "\n".join(map(str, as_text([verdict])))
    for check, reason in skipped:
        case = ElementTree.SubElement(suite, "testcase", name=check, classname="logscope")
        ElementTree.SubElement(case, "skipped", message=printable(reason))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode", xml_declaration=True)
