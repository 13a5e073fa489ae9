"""Opens a link that names a run by a name which an ingest has since changed."""

from logscope.runs.catalog import catalog
from logscope_app import stores, url


def follow_renames() -> None:
    named = {part: url.get(part) for part in ("run", "baseline") if url.get(part)}
    current = stores.ask(
        lambda store: {part: catalog(store).current_name(name) for part, name in named.items()}
    )
    if current != named:
        url.put(**current)
