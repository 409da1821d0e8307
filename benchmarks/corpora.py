"""The public corpora that benchmarks and tests read. Others hold their rights, so they live outside."""

import html
import lzma
import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from expert_pool import Document

NAMES = ("reuters-modapte", "reuters-modlewis", "20news", "cooking", "thucnews-zh", "nyt-headlines")
REUTERS_ARCHIVE = "reuters21578-sgml.tar.xz"

# The values of a story's TOPICS attribute that each split keeps (the collection's README, VIII.A and B).
_REUTERS_SPLITS = {"reuters-modapte": ("YES",), "reuters-modlewis": ("YES", "NO")}


class MissingCorpusError(SystemExit):
    """Ends a benchmark with its message alone."""


@dataclass(frozen=True)
class Corpus:
    name: str
    train: list[Document]  # In the order to stream them.
    test: list[Document]

    @property
    def labels(self) -> list[str]:
        """Those that are scored: the labels of both splits, sorted."""
        train, test = (
            {label for d in split for label in d.labels or ()} for split in (self.train, self.test)
        )
        return sorted(train & test)


class _Row(Document, kw_only=True):
    split: str


def folder() -> Path:
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("EXPERT_POOL_CORPORA", beside_checkout))


def path_of(file_name: str) -> Path:
    path = folder() / file_name
    if not path.exists():
        raise MissingCorpusError(f"{path} is missing; set EXPERT_POOL_CORPORA to the folder that holds it")
    return path


def load(name: str) -> Corpus:
    """One of NAMES, from JSON Lines with `id`, `title`, `text`, `labels` and `split` (train or test)."""
    rows = msgspec.json.Decoder(_Row).decode_lines(lzma.decompress(path_of(f"{name}.jsonl.xz").read_bytes()))
    corpus = Corpus(name, [], [])
    for row in rows:
        document = Document(id=row.id, title=row.title, text=row.text, labels=row.labels)
        (corpus.train if row.split == "train" else corpus.test).append(document)
    return corpus


def read_reuters(archive: Path) -> dict[str, Corpus]:
    """Both splits of Reuters-21578, from the archive of SGML files that is distributed."""
    corpora = {name: Corpus(name, [], []) for name in _REUTERS_SPLITS}
    for attributes, story in _reuters_stories(archive):
        parts = (_element(story, "DATELINE"), _element(story, "BODY"))
        title, text = _element(story, "TITLE"), " ".join(filter(None, parts))
        document = Document(
            id=f"reuters-{attributes['NEWID']}",
            title=title,
            text=text if title or text else _element(story, "TEXT"),  # A few stories were never marked up.
            labels=list(dict.fromkeys(re.findall("<D>(.*?)</D>", _element(story, "TOPICS")))),
        )
        for name, corpus in corpora.items():
            if attributes["TOPICS"] in _REUTERS_SPLITS[name] and attributes["LEWISSPLIT"] != "NOT-USED":
                (corpus.train if attributes["LEWISSPLIT"] == "TRAIN" else corpus.test).append(document)
    return corpora


def _reuters_stories(archive: Path) -> Iterator[tuple[dict[str, str], str]]:
    with tarfile.open(archive) as files:
        contents = {
            m.name: f.read() for m in files if m.name.endswith(".sgm") and (f := files.extractfile(m))
        }
    for _, content in sorted(contents.items()):
        for attributes, story in re.findall(
            "<REUTERS (.*?)>(.*?)</REUTERS>", content.decode("latin-1"), re.S
        ):
            yield dict(re.findall(r'(\w+)="(.*?)"', attributes)), story


def _element(story: str, name: str) -> str:
    found = re.search(f"<{name}(?: [^>]*)?>(.*?)</{name}>", story, re.S)
    return html.unescape(found[1]).strip() if found else ""
