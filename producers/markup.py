"""The words that a person would see in a piece of HTML."""

import re

from selectolax.lexbor import LexborHTMLParser

from producers.limits import MAX_HTML_TAGS

# These do not end a word, which spam relies on: V<b></b>ia<!-- x -->gra. They are also the tags
# that a parser reopens in every later paragraph when they are left unclosed.
_INSIDE_WORDS = re.compile(
    r"<(?:/?(?:a|b|big|code|em|font|i|mark|nobr|s|small|span|strike|strong|sub|sup|tt|u|wbr)"
    r"(?=[\s/>])[^>]*>?|!--[^<>]*-->)",
    re.IGNORECASE,
)
_TAG = re.compile(r"""</?[a-zA-Z](?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+""")
_LONGEST_TAG = 4_000  # Parsing takes time quadratic in the number of a tag's attributes.
_NO_TAG = "</>"  # HTML drops it without a trace, and what surrounds it cannot join into a new tag.
_UNSEEN = ["script", "style", "title", "template"]


def html_text(html: str) -> str:
    """One line for each block of text, with entities decoded."""
    if html.count("<") > MAX_HTML_TAGS:
        html = "<".join(html.split("<", MAX_HTML_TAGS + 1)[:-1])
    if len(html) > 8 * _LONGEST_TAG:
        html = _TAG.sub(_shortened, html)
    # A comment that is never closed would hide the rest of the text.
    closed, end, rest = html.rpartition("-->")
    html = closed + end + rest.replace("<!--", "<!")
    tree = LexborHTMLParser(_INSIDE_WORDS.sub(_NO_TAG, html))
    tree.strip_tags(_UNSEEN)
    blocks = (" ".join(block.split()) for block in tree.text(separator="\0").split("\0"))
    return "\n".join(filter(None, blocks))


def _shortened(tag: re.Match[str]) -> str:
    if len(tag[0]) <= _LONGEST_TAG:
        return tag[0]
    # Its end is kept, because what looks like a tag inside a script runs on into "</script".
    return re.sub("[=>]", " ", f"{tag[0][:20]} {tag[0][-20:]}")
