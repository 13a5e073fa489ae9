"""The docs are true: generated pages are current, examples run, and links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from logscope.checks import rules
from logscope_parsers import registry
from tests.parsing import parse
from tools import reference
from tools.samples.__main__ import write_all
from tools.samples.sglang import ServerLog

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "sample_logs").symlink_to(ROOT / "sample_logs")
    monkeypatch.chdir(tmp_path)


def test_the_reference_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert not stale, "run: python -m tools.reference"


def test_the_samples_are_what_their_generators_write(tmp_path):
    write_all(tmp_path)
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) > 20
    assert [
        p for p in written if (tmp_path / p).read_bytes() != (ROOT / "sample_logs" / p).read_bytes()
    ] == []


def test_the_readmes_commands_run_and_print_what_it_shows(cli, checkout, monkeypatch):
    started = []
    monkeypatch.setattr("logscope.cli.serving.serve", lambda *args: started.append(args))
    readme = (ROOT / "README.md").read_text()
    lines = re.findall(r"(?m)^logscope .*", readme)
    assert len(lines) > 5
    printed = ""
    for line in lines:
        result = cli(*shlex.split(line, comments=True)[1:])
        assert result.code == 0, line
        printed += result.out
    assert started
    [shown] = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    assert " ".join(shown.split()) in " ".join(printed.split())


@pytest.mark.parametrize(
    ("page", "logs", "command"),
    [
        ("checks.md", "incident-a", "verify"),
        (
            "throughput.md",
            "incident-b",
            "verify throughput-preserved --run b-speed-off --baseline b-speed-on",
        ),
    ],
)
def test_an_example_of_verify_prints_what_its_page_shows(cli, checkout, page, logs, command):
    cli("ingest", f"sample_logs/{logs}")
    printed = " ".join(cli(*command.split()).out.split())
    text = (ROOT / "docs" / page).read_text()
    shown = text.split(f"$ logscope {command}\n")[1].split("```")[0]
    assert [part for part in shown.split("...") if " ".join(part.split()) not in printed] == []


def examples(page):
    """Run each Python example of a page, and give the names that they define."""
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(code, names)  # noqa: S102 (our own page)
    return names


def test_the_python_example_runs(checkout, capsys):
    examples("python.md")
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "docs/python.md").read_text()


def test_the_example_format_reads_its_sample(monkeypatch):
    known = examples("extending.md")["LOST_PAGE"]
    monkeypatch.setattr(registry, "TEXT", (known,))
    monkeypatch.setattr("logscope_parsers.text._ANY_TRIGGER", known.trigger)
    [(text, expected)] = known.samples.items()
    assert parse(text)["events"].select(*expected).to_dicts() == [expected]


def test_the_example_check_judges_a_sample(samples, monkeypatch):
    names, load, example = rules.names(), rules.load, examples("extending.md")["CHECK"]
    monkeypatch.setattr(rules, "names", lambda: [*names, "no-long-queue"])
    monkeypatch.setattr(rules, "load", lambda name: load(name) if name in names else example)
    [verdict] = samples.verify("no-long-queue", run="a-fix")
    assert (verdict.verdict, len(verdict.evidence)) == ("PASS", 1)


@pytest.mark.parametrize(
    ("page", "title", "advice"),
    [
        ("diagnose.md", "Lease 7 ran out", "Renew lease 7, or lower --max-running-requests"),
        ("extending.md", "The state pool ran out of slots", "Lower --max-running-requests to 48."),
    ],
)
def test_the_example_signature_words_its_sample(cli, tmp_path, page, title, advice):
    entry = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[0]
    [signature] = tomllib.loads(entry)["signature"]
    built_in_default = "" if "template" in signature else "template = true\n"
    (tmp_path / "mine.toml").write_text(entry + built_in_default)
    (tmp_path / "s.log").write_text(ServerLog().boot().text + signature["samples"][0] + "\n")
    [found] = cli("diagnose", "s.log", "--signatures", "mine.toml", "--format", "json").json
    assert (found["reason"], found["title"]) == (signature["id"], title)
    assert found["next_step"].startswith(advice)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
