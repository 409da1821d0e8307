"""The production store: a model's hashes in Redis 7 or later."""

import hashlib
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from redis import exceptions

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.storage import redis_scripts
from expert_pool.storage.redis_address import RedisAddress
from expert_pool.storage.store import Changes, FencedError, Moves

_SCAN_PAGE_BYTES = 2 << 20
_SCAN_PAGE_FIELDS = 2_000
# Capped maps up to this size take a few megabytes, so a full Redis is made to accept them. One of them tells
# `forget` and `rebuild` how they ended.
_SMALL_MAP_ENTRIES = 20_000

_PASSING_FAULTS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.TryAgainError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)
# Replies for which redis-py has no class.
_PASSING_REPLIES = ("BUSY", "MISCONF", "NOREPLICAS", "UNBLOCKED")


class RedisStore:
    """A Store for any number of machines. It connects when it is first used."""

    def __init__(self, url: str, model: str) -> None:
        self._address = RedisAddress(url)
        # The braces put all of a model's keys in one Cluster slot, which an atomic write needs.
        self._prefix = f"expert-pool:{{{model}}}:"
        self._client: Any = None

    def get(self, name: str, fields: Sequence[bytes]) -> list[bytes | None]:
        with self._connected() as client:
            return client.hmget(self._prefix + name, fields) if fields else []

    def scan(self, name: str) -> Iterator[tuple[bytes, bytes]]:
        # Values run from bytes to megabytes, so pages are sized by what the last one held.
        cursor, count = 0, 4
        while True:
            with self._connected() as client:
                cursor, page = client.hscan(self._prefix + name, cursor, count=count)
            yield from page.items()
            if cursor == 0:
                return
            fitting = count * _SCAN_PAGE_BYTES // (sum(map(len, page.values())) + 1)
            count = max(1, min(fitting, 4 * count, _SCAN_PAGE_FIELDS))

    def count(self, name: str) -> int:
        with self._connected() as client:
            return client.hlen(self._prefix + name)

    def acquire(self, lease: str, owner: str, seconds: float) -> bool:
        return bool(self._run(redis_scripts.HOLD, [_lease(lease)], owner, round(seconds * 1000), 1))

    def renew(self, lease: str, owner: str, seconds: float) -> bool:
        return bool(self._run(redis_scripts.HOLD, [_lease(lease)], owner, round(seconds * 1000), 0))

    def release(self, lease: str, owner: str) -> None:
        self._run(redis_scripts.RELEASE, [_lease(lease)], owner)

    def holder(self, lease: str) -> str | None:
        owner = self._run(redis_scripts.HOLDER, [_lease(lease)])
        return owner.decode() if owner else None

    def sequence(self, lease: str) -> int:
        return int(self.get(_lease(lease), [b"sequence"])[0] or 0)

    def write(
        self, lease: str, owner: str, sequence: int, changes: Changes, moves: Moves = (), force: bool = False
    ) -> None:
        names = [_lease(lease), *chain(*((name, target or name) for name, target in moves)), *changes]
        arguments: list[object] = [owner, sequence, len(moves)]
        for fields in changes.values():
            deleting = [field for field, value in fields.items() if value is None]
            setting = [part for pair in fields.items() if pair[1] is not None for part in pair]
            arguments += [len(deleting), len(setting), *deleting, *setting]
        if not self._run(redis_scripts.WRITE, names, *arguments, force=force):
            raise FencedError.of(lease, sequence)

    def is_full(self) -> bool:
        try:
            return bool(self._run(redis_scripts.PROBE, ["root"]))
        except UnavailableError as error:
            if isinstance(error.__cause__, exceptions.OutOfMemoryError):
                return True
            raise

    def remember(self, name: str, entries: Mapping[bytes, bytes], limit: int) -> None:
        if limit > 0:
            names, is_small = _generations(name), limit <= _SMALL_MAP_ENTRIES
            self._run(redis_scripts.REMEMBER, names, limit, *chain(*entries.items()), force=is_small)

    def recall(self, name: str, field: bytes) -> bytes | None:
        return self._run(redis_scripts.RECALL, _generations(name), field)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _run(self, script: str, names: list[str], *arguments: object, force: bool = False) -> Any:
        script = script.replace("#!lua", "#!lua flags=allow-oom") if force else script
        call = (len(names), *(self._prefix + name for name in names), *arguments)
        with self._connected() as client:
            try:
                return client.evalsha(hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest(), *call)
            except exceptions.NoScriptError:
                # Unlike SCRIPT LOAD, this needs only the Cluster node that has the model.
                return client.eval(script, *call)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            self._client = client = self._client or self._address.connect()
            yield client
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            if isinstance(error, exceptions.ReadOnlyError):
                self._client = None  # A hosted Redis fails over by pointing its name at another server.
            raise _explained(error, f"Redis at {self._address}") from error


def _lease(name: str) -> str:
    return f"lease:{name}"


def _generations(name: str) -> list[str]:
    return [f"{name}:newer", f"{name}:older"]


def _explained(error: Exception, server: str) -> ExpertPoolError:
    reply = str(error).rstrip(".")
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, exceptions.AuthenticationError):
            return ExpertPoolError(f"{server} refused the login: check the user and password in its URL")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ExpertPoolError(
                f"{server} is not trusted: {cause.verify_message}. Check the host name, or name the"
                " certificate's authority by adding ?ssl_ca_certs=FILE to the URL"
            )
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, exceptions.OutOfMemoryError):
        return UnavailableError(f"{server} is full: raise its maxmemory, or lower --pool-megabytes")
    if isinstance(error, exceptions.AskError):
        return ExpertPoolError(f"{server} is part of a Cluster: begin its URL with redis+cluster://")
    if reply.startswith("EVICTS"):
        return ExpertPoolError(
            f"{server} has maxmemory-policy {reply.split()[1]}, and would drop parts of the model"
            " in silence: set it to noeviction"
        )
    if "unexpected symbol near '#'" in reply:
        return ExpertPoolError(f"{server} is too old: use Redis 7 or later")
    if isinstance(error, _PASSING_FAULTS) or reply.startswith(_PASSING_REPLIES):
        return UnavailableError(f"{server} is unavailable: {reply}")
    return ExpertPoolError(f"{server} refused a command: {reply}")
