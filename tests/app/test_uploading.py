"""Uploads in a browser: a link keeps its meaning. `tests/ingestion/test_uploads.py` has more cases."""

import pytest

import logscope
from tests.app.browsing import answer, query, serving, visit
from tests.ingestion.test_uploads import bundle, log


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploading")
    ingest(folder, "logs/night.log", log(1))
    return folder


@pytest.fixture(scope="module")
def served(context, folder):
    with serving(folder / "store") as address:
        yield address


def ingest(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    logscope.ingest(folder / name, folder / "store")


def column(folder, sql):
    return logscope.open(folder / "store").sql(sql).to_series().to_list()


def upload(page, name, content, said, run=""):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    with page.expect_response(lambda response: "upload_file" in response.url):
        page.locator("input[type=file]").set_input_files(file)
    page.get_by_label("Name of the run").fill(run)
    page.get_by_role("button", name="Ingest").click()
    answer(page, said)


def test_a_namesake_and_a_copy_rename_no_run(page, served, folder):
    visit(page, f"{served}/?page=runs&run=night")
    upload(page, "server.log", log(2), "(1 new)")
    upload(page, "night.log", log(1), "(1 unchanged)")
    upload(page, "server.log", log(3), "(1 new)")
    first, second, third = column(
        folder, "SELECT run FROM runs WHERE day(first_ts) < 4 ORDER BY first_ts"
    )
    assert (first, second) == ("night", "server")
    assert third.startswith("upload-") and third.endswith("/server")


def test_an_evidence_link_outlives_a_second_upload_of_its_bundle(page, served):
    packed = bundle({"incident/a.log": log(4)})
    visit(page, f"{served}/?page=runs&run=night")
    upload(page, "bundle.tgz", packed, "(1 new)")
    visit(page, f"{served}/?page=logs&run=incident")
    link = page.locator("table.code a").nth(3).get_attribute("href")
    assert "file=%3Cupload-" in link
    visit(page, f"{served}/?page=runs&run=night")
    upload(page, "bundle.tgz", packed, "(1 unchanged)")
    visit(page, f"{served}/{link}")
    answer(page, "in run incident")


def test_the_name_of_a_stored_run_brings_a_question(page, served, folder):
    ingest(folder, "week/monday.log", log(5))
    files = "SELECT count(DISTINCT path) FROM lines WHERE run = 'monday'"
    visit(page, f"{served}/?page=runs&run=night")
    upload(page, "more.log", log(6), "already holds a run called monday", run="monday")
    assert column(folder, files) == [1]
    page.get_by_role("button", name="Add to that run").click()
    answer(page, "(1 new)")
    assert column(folder, files) == [2]


def test_a_link_follows_a_run_that_an_ingest_renamed(page, served, folder):
    ingest(folder, "x/day.log", log(7))
    ingest(folder, "y/day.log", log(8))
    visit(page, f"{served}/?page=logs&run=day")
    answer(page, "lines of x/day")
    assert query(page)["run"] == "x/day"
