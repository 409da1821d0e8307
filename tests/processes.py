"""The `expert-pool` command as a process of its own."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def started(*words, **options):
    """Killed on the way out, if it is still running."""
    with subprocess.Popen([sys.executable, "-m", "worker", *map(str, words)], **options) as process:
        try:
            yield process
        finally:
            process.kill()
