"""A proxy in front of Redis, which lets a test step in around a learner's checkpoint."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress

from worker.local.server import HOST


class Trap:
    """Holds up the next checkpoint before Redis gets it, or else holds up its reply and then loses it."""

    def __init__(self, *, before_write):
        self.before_write = before_write
        self.sprung = threading.Event()
        self.released = Future()
        self.answered = threading.Event()

    def release(self):
        self.released.set_result(None)

    async def hold(self):
        self.sprung.set()
        await asyncio.wrap_future(self.released)


class Proxy:
    def __init__(self):
        self.traps = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listeners = []
        self._relays = set()

    def front(self, port):
        """A port that leads to the given one."""
        listener = self._run(asyncio.start_server(lambda *ends: self._relay(port, *ends), HOST, 0))
        self._listeners.append(listener)
        return listener.sockets[0].getsockname()[1]

    def set(self, **kind):
        self.traps.append(trap := Trap(**kind))
        return trap

    def close(self):
        async def end_all():
            for listener in self._listeners:
                listener.close()
            for relay in self._relays:
                relay.cancel()
            await asyncio.gather(*self._relays, return_exceptions=True)

        self._run(end_all())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _relay(self, port, from_client, to_client):
        trap = None

        async def requests():
            nonlocal trap
            while data := await from_client.read(1 << 20):
                if not trap and self.traps and b":lease:learner" in data and b":changes" in data:
                    trap = self.traps.pop(0)
                    if trap.before_write:
                        await trap.hold()
                to_server.write(data)
            to_server.write_eof()

        async def replies():
            nonlocal trap
            while data := await from_server.read(1 << 20):
                sprung, trap = trap, None
                if sprung and not sprung.before_write:
                    if data != b":1\r\n":  # Nothing was written, so wait for another.
                        self.traps.insert(0, sprung)
                    else:
                        await sprung.hold()
                        return
                elif sprung:
                    sprung.answered.set()
                to_client.write(data)

        self._relays.add(asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, port)
            sending = asyncio.create_task(requests())
            sending.add_done_callback(
                lambda task: task.cancelled() or not task.exception() or to_server.close()
            )
            try:
                await replies()
            finally:
                sending.cancel()
                to_server.close()
        if trap and trap.before_write:  # Redis hung up in place of an answer.
            trap.answered.set()
        elif trap:
            self.traps.insert(0, trap)
        to_client.close()
        self._relays.discard(asyncio.current_task())
