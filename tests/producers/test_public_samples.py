"""Real files that other programs wrote. These skip where the corpora are absent."""

import tarfile

import pytest

from producers.mail import read_message
from tests.producers.reading import read_clean


def test_every_spamassassin_message_is_read_under_an_id_of_its_own(corpora):
    with tarfile.open(corpora / "spamassassin.tar.xz") as archive:
        documents = {
            m.name.split(".")[0]: read_message(archive.extractfile(m).read()) for m in archive if m.isfile()
        }
    assert len({document.id for document in documents.values()}) == 6046
    assert sum("\ufffd" in d.title + d.text for d in documents.values()) <= 10  # Damaged as sent.
    for name, words in {"spam/00072": "สำหรับคุณ", "spam/00243": "辦公室", "spam/00263": "しじみ"}.items():
        assert words in documents[name].title  # None of these declares its charset.


@pytest.mark.parametrize(
    ("pattern", "count", "words"),
    [
        ("feeds/Big5*", 9, "蕭邦"),
        ("feeds/CP949*", 10, "걸리면"),
        ("feeds/EUC-KR*", 8, "계약을"),
        ("feeds/KOI8-R*", 15, "колледж"),
        ("feeds/TIS-620*", 25, "ซอฟแวร์"),
        ("feeds/iso-8859-2*", 20, "megszüntetése"),
        ("feeds/iso-8859-9*", 30, "altyazısı"),
        ("feeds/windows-1250*", 19, "hétfő"),
        ("feeds/windows-1255*", 15, "הפגנות"),
        ("mime/*iso_2022*", 1, "すみません"),
        ("mime/*shift_jis*", 1, "あいうえお"),
        ("mime/*ks_c*", 1, "스티해"),
        ("mime/*_pdf*", 1, "🎉"),
        ("mime/*", 14, "日本語メールテスト"),
        ("ninjs/*", 7, "größte Skandal"),
    ],
)
def test_samples_are_read_in_their_own_script(corpora, pattern, count, words):
    documents = read_clean(*corpora.glob(pattern))
    text = "".join(document.title + document.text for document in documents)
    assert len(documents) == count
    assert words in text
    assert "\ufffd" not in text
