"""One polite HTTP request, bounded in time, in size and in where it may lead."""

import base64
import gzip
import io
import threading
import time
import zlib
from concurrent.futures import Future
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.inputs.places import without_secrets

_HEADERS = {
    "User-Agent": "expert-pool",
    "Accept": "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NOT_MODIFIED = 304


class Page(NamedTuple):
    body: bytes
    charset: str | None
    conditions: dict[str, str]  # The headers that ask whether it has changed since.


class FetchError(InvalidRecordError):
    def __init__(self, cause: object, retry_seconds: float = 0) -> None:
        super().__init__(str(cause))
        self.retry_seconds = retry_seconds


def fetch(url: str, conditions: dict[str, str]) -> Page | None:
    """None if the page has not changed. Raises FetchError."""
    answer: Future[Page | None] = Future()
    deadline = time.monotonic() + limits.MAX_FETCH_SECONDS

    def ask() -> None:
        try:
            answer.set_result(_get(url, conditions, deadline))
        except Exception as error:
            answer.set_exception(error)

    # A socket's time-out starts again with every byte, so it alone would not stop a trickle.
    threading.Thread(target=ask, name="fetch", daemon=True).start()
    try:
        return answer.result(limits.MAX_FETCH_SECONDS)
    except TimeoutError:
        raise FetchError(f"no complete answer within {limits.MAX_FETCH_SECONDS} seconds") from None
    except URLError as error:
        raise FetchError(f"cannot connect: {error.reason}") from None
    except FetchError:
        raise
    except (OSError, EOFError, HTTPException, ValueError, zlib.error) as error:
        raise FetchError(without_secrets(str(error)) or type(error).__name__) from None


def _get(url: str, conditions: dict[str, str], deadline: float) -> Page | None:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    escaped = parts._replace(
        netloc=host, path=quote(parts.path, "/%:@;=+,~"), query=quote(parts.query, "%&=+/:,")
    )
    request = Request(escaped.geturl(), headers=_HEADERS | conditions)
    if login:
        request.add_header("Authorization", f"Basic {base64.b64encode(unquote(login).encode()).decode()}")
    try:
        response = build_opener(_SameSiteRedirects).open(request, timeout=limits.MAX_FETCH_SECONDS)
    except HTTPError as error:
        with error:
            if error.code == _NOT_MODIFIED and conditions:
                return None
            wait = _retry_seconds(error.headers.get("Retry-After", ""))
            raise FetchError(f"the server answered {error.code} {error.reason:.80}", wait) from None
    with response:
        headers = response.headers
        asked_next = {
            ask: headers[told] for told, ask in _CONDITIONS.items() if headers.get(told, "\n").isprintable()
        }
        return Page(_body(response, deadline), headers.get_content_charset(), asked_next)


def _body(response: Any, deadline: float) -> bytes:
    body = bytearray()
    while len(body) <= limits.MAX_FEED_BYTES and (chunk := response.read1(65_536)):
        body += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
    if len(body) <= limits.MAX_FEED_BYTES:
        if response.length:
            raise FetchError("the connection closed before the whole answer had come")
        if body.startswith(b"\x1f\x8b"):
            body = bytearray(gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.MAX_FEED_BYTES + 1))
    if len(body) > limits.MAX_FEED_BYTES:
        raise FetchError(limits.too_large("the answer", limits.MAX_FEED_BYTES))
    return bytes(body)


def _retry_seconds(retry_after: str) -> float:
    try:
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


class _SameSiteRedirects(HTTPRedirectHandler):
    """Only the user chooses which servers are asked. A move within one, or up to HTTPS, is followed."""

    def redirect_request(self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        fp.close()  # Or the library would read the redirect's body, however long.
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        is_upgrade = (old.scheme, old.port, new.scheme) == ("http", None, "https") and new.port in (None, 443)
        if new.hostname != old.hostname or not (
            is_upgrade or (new.scheme, new.port) == (old.scheme, old.port)
        ):
            raise FetchError(
                f"it redirects to another address, {without_secrets(newurl):.300}; "
                "if you trust that, name it instead"
            )
        return super().redirect_request(req, fp, code, msg, headers, newurl)
