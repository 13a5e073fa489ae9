"""The connection to S3-compatible object storage, for inputs and for stores."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from logscope.errors import LogscopeError, missing_extra

SCHEME = "s3://"
_ANSWER_S = 8


def filesystem(url: str) -> Any:
    """Endpoint, region and keys come from the usual AWS variables and files."""
    if not url.startswith(SCHEME):
        raise LogscopeError(f"{url}: the only kind of address that logscope reads is s3://.")
    if not re.match(rf"{SCHEME}[\w.-]+(/|$)", url):
        raise LogscopeError(f"{url} names no bucket; write s3://BUCKET/PATH.")
    try:
        import s3fs
    except ImportError:
        raise missing_extra(url, "s3") from None
    # Without keys, the client would ask the instance metadata address, which the user did not name.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    # S3 fails a few requests in any long job, and s3fs alone tries again only when it is throttled.
    retries = {"mode": "standard", "total_max_attempts": 3}
    return s3fs.S3FileSystem(
        use_listings_cache=False,
        config_kwargs={"connect_timeout": 5, "read_timeout": 30, "retries": retries},
    )


def reach(url: str) -> None:
    """Fail within seconds if the server is dead or silent. Any answer will do, also a refusal."""
    connection = filesystem(url)
    bucket = url.removeprefix(SCHEME).partition("/")[0]
    with as_os_errors(url), suppress(FileNotFoundError, PermissionError):
        try:
            connection.call_s3("head_bucket", Bucket=bucket, timeout=_ANSWER_S)
        except TimeoutError:
            endpoint = connection.s3.meta.endpoint_url
            raise OSError(f"{endpoint} did not answer within {_ANSWER_S} s") from None


def status(error: OSError) -> int | None:
    """The HTTP status behind an error."""
    code: int | None = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return code


def _response(error: OSError) -> dict[str, Any]:
    """s3fs raises `OSError` from the client's error, which holds the server's answer."""
    return getattr(error.__cause__, "response", None) or {}


@contextmanager
def as_os_errors(url: str) -> Iterator[None]:
    """The client raises errors of its own for a dead endpoint or missing keys."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except FileNotFoundError as error:
        if _response(error).get("Error", {}).get("Code") == "NoSuchBucket":
            raise OSError(str(error)) from None
        raise FileNotFoundError(errno.ENOENT, "No such object", url) from None
    except PermissionError as error:
        raise PermissionError(f"{error} (check the AWS keys, and what they allow)") from None
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from None
