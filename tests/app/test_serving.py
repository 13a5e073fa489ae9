import socket

import pytest
from streamlit import net_util
from streamlit.web import bootstrap
from streamlit.web.server.server_util import is_url_from_allowed_origins

from logscope.cli import serving


@pytest.fixture
def started(monkeypatch):
    """The flags that Streamlit would have been started with."""
    flags = {}

    def looked_up():
        pytest.fail("Streamlit looked up this machine's address")

    monkeypatch.setenv("LOGSCOPE_STORE", "")
    monkeypatch.setattr(net_util, "get_external_ip", looked_up)
    monkeypatch.setattr(net_util, "get_internal_ip", looked_up)
    monkeypatch.setattr(bootstrap, "load_config_options", flags.update)
    monkeypatch.setattr(bootstrap, "run", lambda *arguments: None)
    return flags


def test_it_stays_on_loopback_and_tells_no_one(cli, started):
    result = cli("dashboard")
    assert result.out.startswith("http://127.0.0.1:") and "login" not in result.err
    assert started["server_address"] == "127.0.0.1"
    assert started["browser_gatherUsageStats"] is False
    assert set(started["server_allowedHosts"]) == {"localhost", "127.0.0.1"}
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")


def test_another_address_gets_a_warning(cli, started, monkeypatch):
    monkeypatch.setattr(serving, "_free_port", lambda address, port: (address, 8501))
    assert "no login" in cli("dashboard", "--address", "0.0.0.0").err


def test_a_port_in_use_is_named(cli, started):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("dashboard", "--port", port)
    assert result.code == 2 and f"127.0.0.1:{port}" in result.err and not started
