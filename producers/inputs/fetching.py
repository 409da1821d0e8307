"""One polite HTTP request, bounded in time, in size and in where it may lead."""

import string
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from email.message import Message
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import IncompleteRead
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin
from urllib.request import getproxies, proxy_bypass

from urllib3 import BaseHTTPResponse, PoolManager, ProxyManager, exceptions, make_headers
from urllib3.util import Url, parse_url

from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.inputs.places import without_secrets

_HEADERS = {
    "User-Agent": "expert-pool",
    "Accept": "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_MAX_REDIRECTS = 10


class Page(NamedTuple):
    body: bytes  # As it was sent, so perhaps compressed.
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
            answer.set_result(_get(parse_url(url), conditions, deadline))
        except Exception as error:
            answer.set_exception(error)

    # A socket's time-out starts again with every byte, so it alone would not stop a trickle.
    threading.Thread(target=ask, name="fetch", daemon=True).start()
    try:
        return answer.result(limits.MAX_FETCH_SECONDS)
    except FetchError:
        raise
    except (exceptions.HTTPError, OSError, ValueError) as error:
        raise FetchError(_explained(error)) from None


def _get(url: Url, conditions: dict[str, str], deadline: float) -> Page | None:
    headers = _HEADERS | conditions | make_headers(basic_auth=_login(url))
    for _ in range(1 + _MAX_REDIRECTS):
        address = url._replace(auth=None, fragment=None).url  # A proxy is shown all of it.
        with _client(url) as client, closing(_request(client, address, headers)) as response:
            if location := response.get_redirect_location():
                url = _redirected(address, location)
            elif response.status == HTTPStatus.NOT_MODIFIED and conditions:
                return None
            else:
                return _page(response, deadline)
    raise FetchError(f"it redirects more than {_MAX_REDIRECTS} times")


def _login(url: Url) -> str | None:
    return url.auth and unquote(url.auth, "latin-1")  # urllib3 turns Latin-1 back into the same bytes.


def _client(url: Url) -> PoolManager:
    proxy = getproxies().get(url.scheme or "")
    if not proxy or proxy_bypass(url.netloc or ""):
        return PoolManager()
    try:
        proxy_url = parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = make_headers(proxy_basic_auth=_login(proxy_url))
        return ProxyManager(proxy_url._replace(auth=None).url, proxy_headers=login)
    except exceptions.LocationValueError:
        raise FetchError(f"{url.scheme}_proxy must be a URL such as http://proxy:3128") from None


def _request(client: PoolManager, address: str, headers: dict[str, str]) -> BaseHTTPResponse:
    return client.request(
        "GET",
        address,
        headers=headers,
        timeout=limits.MAX_FETCH_SECONDS,
        retries=False,
        redirect=False,
        preload_content=False,
        # `Source` decompresses every input. Unlike urllib3, it notices a stream that was cut short.
        decode_content=False,
    )


def _redirected(address: str, location: str) -> Url:
    """Only the user chooses which servers are asked. A move within one, or up to HTTPS, is followed."""
    target = urljoin(address, quote(location, string.punctuation, "latin-1"))  # Headers are read as Latin-1.
    old, new = parse_url(address), parse_url(target)
    is_upgrade = (old.scheme, old.port, new.scheme) == ("http", None, "https") and new.port in (None, 443)
    if new.host != old.host or not (is_upgrade or (new.scheme, new.port) == (old.scheme, old.port)):
        shown = without_secrets(target)
        raise FetchError(f"it redirects to another address, {shown:.300}; if you trust that, name it instead")
    return new


def _page(response: BaseHTTPResponse, deadline: float) -> Page:
    headers = response.headers
    if not 200 <= response.status < 300:
        wait = _retry_seconds(headers.get("Retry-After", ""))
        raise FetchError(f"the server answered {response.status} {response.reason:.80}", wait)
    body = bytearray()
    while chunk := response.read1(65_536):
        body += chunk
        if len(body) > limits.MAX_FEED_BYTES:
            raise FetchError(limits.too_large("the answer", limits.MAX_FEED_BYTES))
        if time.monotonic() > deadline:
            raise TimeoutError
    content = Message()
    content["Content-Type"] = headers.get("Content-Type", "")
    conditions = {
        ask: value
        for told, ask in _CONDITIONS.items()
        for value in headers.getlist(told)
        if value.isprintable()
    }
    return Page(bytes(body), content.get_content_charset(), conditions)


def _retry_seconds(retry_after: str) -> float:
    try:
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _explained(error: BaseException) -> str:
    """urllib3's own messages name its classes, and may quote part of a password."""
    match error:
        case exceptions.ProxyError():
            return f"through the proxy, {_explained(error.original_error)}"
        case exceptions.NewConnectionError(__cause__=OSError(strerror=reason)):
            return f"cannot connect: {reason}"
        case TimeoutError() | exceptions.TimeoutError():
            return f"no complete answer within {limits.MAX_FETCH_SECONDS} seconds"
        case exceptions.LocationValueError():
            return "this is not a valid URL; check its host and port, and write a password's / as %2F"
        case exceptions.ProtocolError(args=(_, IncompleteRead())):
            return "the connection closed before the whole answer had come"
        case exceptions.ProtocolError(args=(_, Exception() as cause)):
            return _explained(cause)
    return f"{without_secrets(str(error)):.300}".strip() or type(error).__name__
