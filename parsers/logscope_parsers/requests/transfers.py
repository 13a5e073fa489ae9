"""Rows of `requests` for the events that name a request: failed and expired KV transfers."""

import polars as pl

from logscope_parsers.event_kinds import Kind
from logscope_parsers.frames import Output, per_distinct
from logscope_parsers.requests.ids import real_room, without_vllm_affixes
from logscope_parsers.requests.request_format import ID, PLACE
from logscope_parsers.schemas.requests import RequestEvent

_KINDS = [Kind.TRANSFER_FAILED.value, Kind.KV_EXPIRED.value]


def of_events(found: list[tuple[str, pl.DataFrame]]) -> Output:
    for table, frame in found:
        if table == "events" and "extra" in frame.columns:
            named = frame.get_column("kind").is_in(_KINDS)
            if named.any():
                yield "requests", _rows(frame.filter(named))


def _rows(events: pl.DataFrame) -> pl.DataFrame:
    field = pl.col("extra").str.json_path_match
    expired, internal = pl.col("kind") == Kind.KV_EXPIRED.value, pl.col("engine") == "vllm"
    message, request, remote_id = pl.col("message"), pl.col("request"), pl.col("remote_id")
    of_message = (
        message.str.extract(f"'remote_request_id': '({ID})'").alias("remote_id"),
        message.str.contains("Aborted by", literal=True).alias("aborted"),
    )
    of_extra = (field(f"$.{key}").alias(key) for key in ("request", "room", "side"))
    events = events.with_columns(
        *per_distinct(events.get_column("message"), *of_message),
        *per_distinct(events.get_column("extra"), *of_extra),
    )
    rows = events.select(
        *PLACE,
        request_id=request,
        shared_id=without_vllm_affixes(request, internal),
        transfer_id=pl.coalesce(
            real_room(pl.col("room")), without_vllm_affixes(remote_id, internal)
        ),
        component=pl.when(expired)
        .then(pl.lit("prefill"))
        .when(remote_id.is_not_null())
        .then(pl.lit("decode"))
        .otherwise(pl.col("side").str.to_lowercase()),
        event=pl.when(expired)
        .then(pl.lit(RequestEvent.EXPIRED.value))
        .when("aborted")
        .then(pl.lit(RequestEvent.ABORTED.value))
        .otherwise(pl.lit(RequestEvent.FAILED.value)),
        error=pl.when(expired)
        .then(pl.lit("its KV cache was never fetched"))
        .otherwise(pl.lit("its KV transfer failed")),
    )
    return rows.filter(pl.col("request_id").is_not_null())
