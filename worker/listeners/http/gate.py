"""What every request passes through: who may ask, errors as statuses, and the event for metrics."""

import hmac
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from expert_pool.errors import InvalidRecordError, UnavailableError
from worker.addresses import is_loopback_host
from worker.listeners.failures import report_failure
from worker.listeners.http.api import PUBLIC_PATHS, ROUTES
from worker.listeners.listener import Listener
from worker.monitoring.request_events import OTHER_OPERATION, RequestEvent


class Gate:
    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        self._app = app
        self._listener = listener

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began_at = time.perf_counter()
        operation = scope["path"] if scope["path"] in ROUTES else OTHER_OPERATION

        async def send_and_report(message: Message) -> None:
            if message["type"] == "http.response.start":
                seconds = time.perf_counter() - began_at
                self._listener.on_request(RequestEvent("http", operation, str(message["status"]), seconds))
            await send(message)

        try:
            self._check_caller(scope["path"], Headers(scope=scope))
            await self._app(scope, receive, send_and_report)
        except ClientDisconnect:
            pass  # The connection has refused the request, or there is nobody left to answer.
        except Exception as error:
            await _as_response(error)(scope, receive, send_and_report)

    def _check_caller(self, path: str, headers: Headers) -> None:
        if (token := self._listener.options.http_token) is not None:
            if not path.startswith(PUBLIC_PATHS):
                _check_token(headers.get("authorization", ""), token)
            return
        host = headers.get("host", "localhost").lower()
        # A site can point its own name at loopback, and the browser then takes us for that site.
        if self._listener.address.path is None and not is_loopback_host(_without_port(host)):
            raise HTTPException(403, "without --http-token, the Host header must be localhost or loopback")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "requests from web pages on other origins are refused")


def _check_token(authorization: str, token: str) -> None:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        reason = "send the worker's token as 'Authorization: Bearer TOKEN'"
        raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _as_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, InvalidRecordError):
        return JSONResponse({"detail": str(error)}, 400)
    return JSONResponse(
        {"detail": report_failure(error)}, 503 if isinstance(error, UnavailableError) else 500
    )
