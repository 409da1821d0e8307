"""`python -m tests.faults.sabotage WHAT run ...` is the worker with one safeguard taken out."""

import sys

from msgspec.structs import replace

from expert_pool.storage import layout, redis_scripts
from expert_pool.storage.journal import Journal
from worker.cli import main


def take_out_fencing():
    [guard] = [line for line in redis_scripts.WRITE.splitlines() if line.startswith("if owner ~=")]
    redis_scripts.WRITE = redis_scripts.WRITE.replace(guard, "")


def take_out_atomic_offsets():
    checkpoint = Journal.checkpoint

    def model_then_offsets(self, topic, replacing=None):
        size = checkpoint(self, self.head.topic, replacing)
        self.head = replace(self.head, topic=topic)
        self._lease.write({layout.ROOT: {b"head": layout.seal(self.head)}})
        return size

    Journal.checkpoint = model_then_offsets


if __name__ == "__main__":
    {"fencing": take_out_fencing, "atomic-offsets": take_out_atomic_offsets}[sys.argv.pop(1)]()
    main()
