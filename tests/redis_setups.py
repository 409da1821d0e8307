"""Real Redis in the shapes that production uses."""

from contextlib import ExitStack, contextmanager

import redis

from tests.waiting import eventually
from worker.local.redis_server import LocalRedis
from worker.local.server import HOST, free_port

SERVICE = "models"
_QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


def client_of(server, **options):
    return redis.Redis(HOST, server.port, decode_responses=True, socket_timeout=60, **options)


class SentinelPair:
    """A master, its replica and a Sentinel. `front` gives the port by which others reach a server's own."""

    def __init__(self, folder, password=None, sentinel_password=None, front=lambda port: port):
        self._login, self._sentinel_login = {"password": password}, {"password": sentinel_password}
        secured = ("--requirepass", password, "--masterauth", password) if password else ()
        self._fronts = {port: front(port) for port in (free_port(), free_port())}
        self.master, self.replica = [
            LocalRedis(
                folder / str(port), *_QUICK_SYNC, *secured, "--replica-announce-port", str(shown), port=port
            )
            for port, shown in self._fronts.items()
        ]
        secured = ("--requirepass", sentinel_password) if sentinel_password else ()
        self.sentinel = LocalRedis(folder / "sentinel", *secured, "--sentinel")
        self.url = f"redis+sentinel://{HOST}:{self.sentinel.port}/{SERVICE}"

    def start(self):
        for server in (self.master, self.replica, self.sentinel):
            server.start()
        self._follow_master()
        self._ask_sentinel("MONITOR", SERVICE, HOST, self._fronts[self.master.port], 1)
        if password := self._login["password"]:
            self._ask_sentinel("SET", SERVICE, "auth-pass", password)
        # The tests call for each failover, so that a slow machine cannot cause one.
        self._ask_sentinel("SET", SERVICE, "down-after-milliseconds", 600_000)

    def kill(self):
        for server in (self.sentinel, self.replica, self.master):
            server.kill()

    def cut_replication(self):
        """From now on the master acknowledges writes that its replica never gets."""
        self._follow_master()
        eventually(self._sentinel_sees_replica, "Sentinel to find the replica")
        with client_of(self.replica, **self._login) as replica:
            replica.config_set("masteruser", "nobody")
            replica.config_set("masterauth", "wrong")
            replica.client_kill_filter(_type="master")

    def fail_over(self):
        """After a cut: kill the master, have Sentinel promote the replica, and bring the master back."""
        self.master.kill()
        self._ask_sentinel("FAILOVER", SERVICE)
        promoted = str(self._fronts[self.replica.port])
        eventually(lambda: self._described("MASTER")["port"] == promoted, "the failover")
        self.master, self.replica = self.replica, self.master
        self.replica.start()
        self._follow_master()

    def _follow_master(self):
        with client_of(self.replica, **self._login) as replica:
            replica.config_set("masteruser", "")
            replica.config_set("masterauth", self._login["password"] or "")
            replica.replicaof(HOST, self._fronts[self.master.port])
            eventually(lambda: replica.info("replication").get("master_link_status") == "up", "replication")

    def _sentinel_sees_replica(self):
        replicas = self._described("REPLICAS")
        if [each["flags"] for each in replicas] == ["slave"] and replicas[0]["master-link-status"] == "ok":
            return True
        # Left alone, it asks a master for its replicas only every ten seconds.
        self._ask_sentinel("DEBUG", "INFO-PERIOD", 200, "PING-PERIOD", 200)
        return False

    def _described(self, what):
        return self._ask_sentinel(what, SERVICE)

    def _ask_sentinel(self, *command):
        with client_of(self.sentinel, protocol=3, **self._sentinel_login) as sentinel:
            return sentinel.execute_command("SENTINEL", *command)


@contextmanager
def cluster(running, folder):
    """Three masters that share the slots."""
    with ExitStack() as stack:
        bus_ports = [free_port() for _ in range(3)]
        nodes = [
            LocalRedis(folder / str(port), "--cluster-enabled", "yes", "--cluster-port", str(port))
            for port in bus_ports
        ]
        clients = [stack.enter_context(client_of(stack.enter_context(running(node)))) for node in nodes]
        for client, slots in zip(clients, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
            client.execute_command("CLUSTER ADDSLOTSRANGE", *slots)
            client.execute_command("CLUSTER MEET", HOST, nodes[0].port, bus_ports[0])
        eventually(
            lambda: all(each.cluster("INFO")["cluster_state"] == "ok" for each in clients), "the cluster"
        )
        yield nodes


def cluster_url(nodes):
    return "redis+cluster://" + ",".join(f"{HOST}:{node.port}" for node in nodes)
