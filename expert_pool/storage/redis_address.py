"""From a URL to a client of one Redis server, of a Sentinel's master, or of a Cluster."""

import re
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from expert_pool.errors import ExpertPoolError
from expert_pool.tls import client_context

_FORMS = (
    "redis://[user:password@]host:port[/db], redis+sentinel://host:port,host:port/service[/db],"
    " redis+cluster://host:port,host:port or unix:///path; for TLS, begin with rediss"
)
_URL = re.compile(
    r"(?P<scheme>rediss?)(?:\+(?P<kind>sentinel|cluster))?://(?P<login>[^/?#]*@)?(?P<hosts>[^/?#@]+)"
    r"(?:/(?P<service>[^/?#@]+?))??(?P<db>/\d*)?(?P<query>\?[^#@]*)?"
)
# A slash in a password would make the rest of it the path, which errors show.
_SOCKET_URL = re.compile(r"unix:///.+|unix://([^/?#]*@)?[^/?#@:]*/[^?#@]+(\?[^#@]*)?")
_TLS_CREDENTIALS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password")
_TLS_OPTIONS = {*_TLS_CREDENTIALS, "ssl_check_hostname"}
_SENTINEL_OPTIONS = {"sentinel_username", "sentinel_password"}
_TIMEOUTS = {"socket_timeout": 10.0, "socket_connect_timeout": 5.0}


class RedisAddress:
    """Prints without its secrets."""

    def __init__(self, url: str) -> None:
        try:
            self._parse(url)
        except ValueError:
            # The error's own words may quote a piece of the password.
            raise ExpertPoolError(
                f"the Redis URL cannot be read. Write it as {_FORMS}."
                " Percent-encode any of / ? # @ [ ] in a password or a path"
            ) from None
        self._check_options()

    def __str__(self) -> str:
        return self._shown

    def _parse(self, url: str) -> None:
        self._kind = self._service = None
        self._is_tls = url.startswith("rediss")
        if url.startswith("unix://"):
            self._kind, self._options = "unix", parse_url(url)
            self._shown = self._options.pop("path", "")
            if not self._shown or not _SOCKET_URL.fullmatch(url):
                raise ValueError
        else:
            parts = _URL.fullmatch(url)
            if not parts or bool(parts["service"]) != (parts["kind"] == "sentinel"):
                raise ValueError
            self._kind, self._service, self._shown = parts["kind"], parts["service"], parts["hosts"]
            hosts = [urlsplit(f"//{host}") for host in parts["hosts"].split(",")]
            if not all(host.hostname for host in hosts) or (len(hosts) > 1 and not self._kind):
                raise ValueError
            usual_port = 26379 if self._kind == "sentinel" else 6379
            self._hosts = [(host.hostname or "", host.port or usual_port) for host in hosts]
            self._options = parse_url("redis://{login}{db}{query}".format(**parts.groupdict("")))
        self._options.pop("connection_class", None)

    def _check_options(self) -> None:
        known = {"username", "password", "db", "protocol", *_TIMEOUTS}
        known |= _TLS_OPTIONS if self._is_tls else set()
        known |= _SENTINEL_OPTIONS if self._kind == "sentinel" else set()
        if self._options.keys() - known:
            names = ", ".join(sorted(known))
            raise ExpertPoolError(f"a Redis URL of this kind takes only the options {names}")
        if self._options.get("protocol", 3) not in (2, 3):
            raise ExpertPoolError("the protocol in a Redis URL must be 2 or 3")
        if self._kind == "cluster" and self._options.pop("db", 0):
            raise ExpertPoolError("a Redis Cluster has only database 0: take the number out of the URL")

    def connect(self) -> Any:
        options: dict[str, Any] = {**_TIMEOUTS, **self._options}
        if self._is_tls:
            options["ssl"] = True
            # redis-py makes a context of its own, and would report a bad file as a lost connection.
            client_context("Redis", *map(options.get, _TLS_CREDENTIALS))
        # One immediate retry replaces a connection that the server closed while it was idle. Longer
        # waits are the caller's business. Every command that the store sends is safe to repeat.
        retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
        if self._kind == "unix":
            return redis.Redis(unix_socket_path=self._shown, retry=retry, **options)
        if self._kind == "cluster":
            nodes = [ClusterNode(*host) for host in self._hosts]
            # A model lives in one slot, so a shard that is down elsewhere is no reason to stop.
            options["require_full_coverage"] = False
            return redis.RedisCluster(startup_nodes=nodes, retry=retry, **options)
        if self._service:
            login = {name.removeprefix("sentinel_"): options.pop(name, None) for name in _SENTINEL_OPTIONS}
            sentinel = redis.Sentinel(self._hosts, sentinel_kwargs={**options, **login, "db": 0})
            return sentinel.master_for(self._service, retry=retry, **options)
        return redis.Redis(*self._hosts[0], retry=retry, **options)
