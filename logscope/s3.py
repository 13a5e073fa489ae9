"""The connection to S3-compatible object storage, for inputs and for stores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from logscope.errors import LogscopeError, missing_extra

SCHEME = "s3://"


def filesystem(url: str) -> Any:
    """Endpoint, region and keys come from the usual AWS variables and files."""
    if not url.startswith(SCHEME):
        raise LogscopeError(f"{url}: the only kind of address that logscope reads is s3://.")
    try:
        import s3fs
    except ImportError:
        raise missing_extra(url, "s3") from None
    # Without keys, the client would ask the instance metadata address, which the user did not name.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    quick = {"connect_timeout": 2, "read_timeout": 30, "retries": {"total_max_attempts": 1}}
    connection = s3fs.S3FileSystem(use_listings_cache=False, config_kwargs=quick)
    connection.retries = 3
    return connection


@contextmanager
def as_os_errors(url: str) -> Iterator[None]:
    """The client raises errors of its own for a dead endpoint or missing keys."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except FileNotFoundError as error:
        bucket = "bucket" in str(error).lower().replace(url.removeprefix(SCHEME).lower(), "")
        raise (
            OSError(str(error)) if bucket else FileNotFoundError(2, "No such object", url)
        ) from None
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from None
