"""The URL holds the whole view, so a pasted link opens the same one. Widgets only mirror it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from logscope.evidence import Evidence
from logscope.prose import Command
from logscope.render.blocks import LeftOut
from logscope.render.html import Target
from logscope.review.contents import view_of

_KEPT = ("page", "run", "baseline", "picked", "max_bs", "sql")  # all else is one page's selection
_Write = Callable[[Any], None]


def get(name: str) -> str:
    return st.query_params.get(name, "")


def get_all(name: str) -> list[str]:
    return st.query_params.get_all(name)


def remember() -> None:
    """Note the address that this view is drawn from. Changes build on it, and not on the browser's.

    The browser sends its own address with each click, and that is out of date if the answer to an
    earlier click is still on its way. A poll of the store can also carry a widget's new value ahead
    of the widget's own request, so a change holds until a view is drawn from it.
    """
    # Streamlit drops a widget's callback if the next request arrives before the callback has run.
    for name in list(st.session_state.setdefault("mirrors", {})):
        _write_if_changed(name)
    if st.session_state.get("undrawn") and _shown() != st.session_state["address"]:
        st.query_params.from_dict(st.session_state["address"])
    st.session_state.update(address=_shown(), undrawn=False)


def drawn() -> None:
    st.session_state["undrawn"] = False


def keep() -> None:
    """The callback of a widget that changes no parameter. See `remember`."""
    put()


def put(**values: str | list[str] | None) -> None:
    """Change some parameters. An empty value removes one."""
    _replace({**st.session_state["address"], **values})


def go(**values: str | None) -> None:
    """Open another view, leaving this page's selection behind."""
    here = st.session_state["address"]
    _replace({**{name: here.get(name) for name in _kept(values)}, **values})


def address(target: Target) -> str | None:
    if isinstance(target, LeftOut):
        here = {name: get_all(name) for name in st.query_params}
        whole = here | {"all": [*get_all("all"), target.plural]}
        query = urlencode(whole, doseq=True, safe="/:@", errors="replace")
        return None if target.was_asked_for else f"?{query}"
    if isinstance(target, Evidence):
        view = {"page": "logs", "file": target.path, "line": str(target.line_no)}
    else:
        view = view_of(target) if isinstance(target, Command) else target.view
    return "?" + urlencode(_view(view), safe="/:@", errors="replace") if view else None


def mirror(name: str, value: object, write: _Write) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and hand what the user picks to `write`."""
    st.session_state[name] = value
    st.session_state["mirrors"][name] = value, write
    return {"key": name, "on_change": partial(_write_if_changed, name)}


def _write_if_changed(name: str) -> None:
    mirrors: dict[str, tuple[object, _Write]] = st.session_state["mirrors"]
    written, write = mirrors[name]
    if (value := st.session_state.get(name, written)) != written:
        write(value)
        mirrors[name] = value, write


def offered(options: list[str], *chosen: str | None) -> list[str]:
    """A link may name what a widget would not offer."""
    return list(dict.fromkeys([*options, *filter(None, chosen)]))


def _kept(changes: Mapping[str, object]) -> list[str]:
    """The parameters that another view inherits. A baseline was `picked` for one run only."""
    return [name for name in _KEPT if not (name == "picked" and "run" in changes)]


def _view(changes: Mapping[str, str | None]) -> dict[str, str]:
    wanted = {**{name: get(name) for name in _kept(changes)}, **changes}
    return {name: value for name, value in wanted.items() if value}


def _replace(values: Mapping[str, str | list[str] | None]) -> None:
    st.query_params.from_dict({name: value for name, value in values.items() if value})
    st.session_state.update(address=_shown(), undrawn=True)


def _shown() -> dict[str, list[str]]:
    return {name: get_all(name) for name in st.query_params}
