"""The explanation that REPORT returns. Exim may copy it into a header."""

from expert_pool.predictions import Evidence, Explanation
from worker.spamd.verdict import POINTS_PER_LOG_ODDS, THRESHOLD, Verdict

_MAX_LINES_PER_SECTION = 8
_MAX_QUOTED_CHARACTERS = 200  # At four bytes each, still within a mail line's 998.


def write_report(verdict: Verdict) -> bytes:
    finding = "spam" if verdict.is_spam else "not spam"
    lines = [f"expert-pool: {finding}, {verdict.points:.1f} points, {THRESHOLD:.1f} required"]
    if verdict.lacks:
        lines.append(f"Warming up, so nothing is marked as spam: {verdict.lacks}")
    elif verdict.explanation:
        lines += _explain(verdict.explanation, verdict.points)
    return "".join(line + "\n" for line in lines).encode()


def _explain(explanation: Explanation, points: float) -> list[str]:
    parts = {name: log_odds * POINTS_PER_LOG_ODDS for name, log_odds in explanation.log_odds.items()}
    parts["threshold and rounding"] = points - sum(parts.values())
    return [
        "Points:",
        *(f" {share:+6.1f}  {name}" for name, share in parts.items()),
        *_section("Phrases that suggest spam:", explanation.phrases_for),
        *_section("Phrases that suggest good mail:", explanation.phrases_against),
        *_section("Rules that match:", explanation.rules),
        *_section("Words typical of spam:", explanation.prototype_terms),
    ]


def _section(heading: str, evidence: list[Evidence]) -> list[str]:
    # repr escapes line breaks, control characters and direction marks, and keeps other scripts readable.
    lines = [
        f" {item.weight:+6.2f}  {item.text!r:.{_MAX_QUOTED_CHARACTERS}}"
        for item in evidence[:_MAX_LINES_PER_SECTION]
    ]
    return [heading, *lines] if lines else []
