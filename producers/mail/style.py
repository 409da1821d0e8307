"""How a message is written, as words that the model can learn from. It would not see these otherwise."""

import re

_MARK_NAMES = {"!": "exclamation", "?": "question", "$": "dollar", "%": "percent", "*": "star", ">": "quote"}
# Starting with one class of characters lets the search skip ahead. ">" counts where it quotes a line.
_RUN_OF_MARKS = re.compile(r"([!?$%*>])(?<![^\n]>)(\1?\1?)\1*")


def style_words(title: str, text: str, headers: dict[str, str]) -> dict[str, list[str]]:
    """Bulk mailers differ from mail clients in their choice and order of headers, and in punctuation."""
    return {
        "header_names": [name.replace("-", "") for name in headers],
        "subject_marks": _marks(title),
        "text_marks": _marks(text),
    }


def _marks(text: str) -> list[str]:
    """Each run's mark and length, up to three: exclamation3 and dollar1 for "Win!!!! $5"."""
    runs = dict.fromkeys(_RUN_OF_MARKS.findall(text))
    return [f"{_MARK_NAMES[mark]}{1 + len(repeats)}" for mark, repeats in runs]
