"""Speed and peak memory of `send --dry-run` on a small and a large file of each streaming format."""

import argparse
import csv
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks.corpora import load
from benchmarks.mail_accuracy import load_mail

_ENVELOPE = b"From sender Mon Jan  1 00:00:00 2024\n"
_FROM_LINE = re.compile(rb"^(?=From )", re.MULTILINE)
# Linux carries a parent's peak memory over to its child, so a small process does the starting.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def _blocks(kind: str) -> tuple[bytes, bytes, int]:
    """A file's start, a block that can be repeated after it, and the documents in that block."""
    if kind == "mbox":
        messages = [re.sub(rb"\AFrom .*\n", b"", mail.raw) for mail in load_mail()]
        return b"", b"".join(_ENVELOPE + _FROM_LINE.sub(b">", raw) + b"\n" for raw in messages), len(messages)
    stories = [story for story in load("reuters-modapte").train if story.text.strip()]
    if kind == "jsonl":
        return b"", msgspec.json.Encoder().encode_lines(stories), len(stories)
    table = io.StringIO()
    csv.writer(table).writerows([s.id, s.title, s.text, ";".join(s.labels or []) or "[]"] for s in stories)
    return b"id,title,text,labels\n", table.getvalue().encode(), len(stories)


def _measure(path: Path) -> tuple[float, float]:
    """CPU seconds, and peak resident megabytes."""
    command = [sys.executable, "-m", "worker", "send", "--dry-run", path]
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split()
    return float(seconds), float(megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the large file")
    parser.add_argument("--formats", nargs="+", default=["jsonl", "mbox"], choices=["jsonl", "csv", "mbox"])
    arguments = parser.parse_args()
    print(
        "| Format | File, MB | Documents | Documents a CPU second | Peak memory, MiB |\n|---|---|---|---|---|"
    )
    for kind in arguments.formats:
        start, block, documents = _blocks(kind)
        for repeats in (1, -(-arguments.megabytes * 10**6 // len(block))):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"input.{kind}")
                with path.open("wb") as file:
                    file.writelines([start, *[block] * repeats])
                seconds, peak = _measure(path)
            size, count = len(block) * repeats / 1e6, documents * repeats
            print(f"| {kind} | {size:,.0f} | {count:,} | {count / seconds:,.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
