"""`.env` and `run.toml`, as people type them."""

import pytest

from logscope_parsers import registry
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document


def settings(path, text):
    path.write_text(text)
    document = Document(str(path))
    tables = dict(registry.recognise(document).parse(document))
    return dict(tables["settings"].select("key", "value").rows())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('A="a" # not "b"', {"A": "a"}),
        ("export A=1;", {"A": "1"}),
        ("A= # none", {"A": ""}),
        ("A=1 \\", {"A": "1"}),
        ("A = 1", {"A": "1"}),
        ("A=-x B=2", {"A": "-x B=2"}),
        ('export  A="1 C=3" B=2 # D=4', {"A": "1 C=3", "B": "2"}),
        ("export A=1; export B=2", {"A": "1", "B": "2"}),
    ],
)
def test_a_line_of_an_environment_file(line, expected, tmp_path):
    assert settings(tmp_path / ".env", f"{line}\n") == expected


def test_a_setting_may_be_typed_as_its_flag(tmp_path):
    text = "[config]\n--tp-size = 2\npage-size = 64\n"
    assert settings(tmp_path / "run.toml", text) == {"tp_size": "2", "page_size": "64"}


def test_unquoted_text_is_explained(tmp_path):
    with pytest.raises(BadInput, match=r"line 1.*straight quotes"):
        settings(tmp_path / "run.toml", "name = fix\n")
