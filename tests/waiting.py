"""Waiting for other processes and threads, with limits that a loaded machine still meets."""

import time

from expert_pool.errors import UnavailableError

PATIENCE_SECONDS = 120


def eventually(attempt, what="the condition", seconds=PATIENCE_SECONDS):
    """The first true result of `attempt`. An outage counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if last := attempt():
                return last
        except UnavailableError as error:
            last = error
        assert time.monotonic() < deadline, f"gave up waiting for {what}; the last try gave {last!r}"
        time.sleep(0.02)


def take(reader, count):
    """Poll until a reader has given `count` messages."""
    messages = []

    def has_all():
        messages.extend(reader.poll(count - len(messages), 0.1))
        return len(messages) >= count

    eventually(has_all, f"{count} messages")
    return messages
