"""The explanation that REPORT returns. Exim may copy it into a header."""

from collections.abc import Callable

from expert_pool.predictions import Explanation
from worker.listeners.spamd.verdict import POINTS_PER_LOG_ODDS, THRESHOLD, Verdict

_MAX_LINES_PER_SECTION = 8
_MAX_QUOTED_CHARACTERS = 200  # At four bytes each, still within a mail line's 998.
_SIGNS_IN_WORDS = str.maketrans({"∈": "in", "∉": "not in"})


def write_report(verdict: Verdict, *, ascii_only: bool) -> bytes:
    finding = "spam" if verdict.is_spam else "not spam"
    lines = [f"expert-pool: {finding}, {verdict.points:.1f} points, {THRESHOLD:.1f} required"]
    if verdict.lacks:
        lines.append(f"Warming up, so nothing is marked as spam: {verdict.lacks}")
    elif verdict.explanation:
        lines += _points(verdict.explanation, verdict.points)
        # Both escape line breaks, control characters and direction marks. repr keeps other scripts readable.
        lines += _evidence(verdict.explanation, ascii if ascii_only else repr)
    return "".join(line + "\n" for line in lines).encode()


def _points(explanation: Explanation, points: float) -> list[str]:
    parts = {name: log_odds * POINTS_PER_LOG_ODDS for name, log_odds in explanation.log_odds.items()}
    parts["threshold and rounding"] = points - sum(parts.values())
    return ["Points:", *(f" {share:+6.1f}  {name}" for name, share in parts.items())]


def _evidence(explanation: Explanation, quote: Callable[[str], str]) -> list[str]:
    lines = []
    for heading, evidence in (
        ("Phrases that suggest spam:", explanation.phrases_for),
        ("Phrases that suggest good mail:", explanation.phrases_against),
        ("Rules that match:", explanation.rules),
        ("Words typical of spam:", explanation.prototype_terms),
    ):
        lines += [heading] if evidence else []
        for item in evidence[:_MAX_LINES_PER_SECTION]:
            quoted = quote(item.text.translate(_SIGNS_IN_WORDS))[:_MAX_QUOTED_CHARACTERS]
            lines.append(f" {item.weight:+6.2f}  {quoted}")
    return lines
