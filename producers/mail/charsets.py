"""Bytes to text, by the charset names that mailers write."""

import codecs
import re
from encodings.aliases import aliases
from functools import lru_cache

import webencodings

from producers.objects import well_formed

# Mail has these and the web does not, or Python's codec of that name lacks characters in common use.
_MAIL_CODECS = {
    "utf-7": "utf_7",
    "unicode-1-1-utf-7": "utf_7",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "chinesebig5": "cp950",
    "utf-16": "utf_16",
}
_SAYS_NOTHING = {"us-ascii", "ascii", "ansi_x3.4-1968"}  # What mailers write when they do not know.
_MAX_SEARCHED = 200_000
_MAX_SAMPLE = 2_000
_PYTHON_CHARSET = re.compile(r"cp\d+|iso|euc|mac|shift|utf")


@lru_cache(maxsize=256)
def codec_for(charset: str | None) -> str | None:
    """The Python codec for a declared charset, or None if it does not say how to read 8-bit bytes."""
    name = (charset or "").strip("\"' \t;").lower().removesuffix("_charset")
    if name in _SAYS_NOTHING or not name.isascii():
        return None
    if name in _MAIL_CODECS:
        return _MAIL_CODECS[name]
    # The WHATWG table knows that "iso-8859-1" means Windows-1252, and "ks_c_5601-1987" CP949.
    known = webencodings.lookup(name)
    if known and known.name not in ("replacement", "x-user-defined"):
        return known.codec_info.name
    codec = aliases.get(name.replace("-", "_").removeprefix("cp").lstrip("_"), "")
    return codec if _PYTHON_CHARSET.match(codec) else None


def undeclared_codec(data: bytes, nearby: str | None = None) -> str | None:
    """The codec for bytes that name no charset, given one that the same message names elsewhere.

    None for ASCII. Otherwise UTF-8, as RFC 6532 allows, or whatever an older mailer left unsaid.
    """
    if data.isascii():
        return _MAIL_CODECS["iso-2022-jp"] if b"\x1b$B" in data else None
    if "\ufffd" not in data.decode(errors="replace"):
        return "utf-8"
    if nearby and not nearby.startswith("utf"):
        return nearby
    import chardet

    sample = b"\n".join(line for line in data[:_MAX_SEARCHED].splitlines() if not line.isascii())
    found = chardet.detect(
        sample[:_MAX_SAMPLE], encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    return found["encoding"] or "cp1252"


def decode(data: bytes, codec: str | None) -> str:
    return well_formed(codecs.decode(data, codec or "utf-8", "replace"))
