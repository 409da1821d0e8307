"""Rules in words, and their written forms: the paper's Figure 1, and Lucene queries."""

import json
import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

ANYWHERE = "document"  # The field of a word that may be in the title or in the text.
DOCUMENT_FIELDS = ("title", "text")

_LUCENE_SYNTAX = re.compile(r'([-+&|!(){}\[\]^"~*?:\\/=<>\s])')
_LUCENE_OPERATORS = ("AND", "OR", "NOT", "TO")
_PLAIN_NAME = re.compile(r"[^\s,∈∉←\"\\]+")


class Test(Struct, frozen=True):
    """Whether a word is in a field: "document", "title", or one of the document's named fields."""

    field: str
    word: str
    present: bool = True


class Rule(Struct, frozen=True):
    """A label applies if all the tests hold. The counts are of the training documents covered."""

    tests: Sequence[Test]
    positives: int
    negatives: int
    confidence: float


def describe_tests(tests: Sequence[Test]) -> str:
    """For example `ira ∈ document, killed ∈ title`."""
    written = (f"{_shown(test.word)} {'∈' if test.present else '∉'} {_shown(test.field)}" for test in tests)
    return ", ".join(written) or "true"


def as_text(rule_sets: Mapping[str, Sequence[Rule]]) -> str:
    """Like the paper's Figure 1, with each rule's coverage and confidence beside it."""
    return "\n\n".join(_rule_set_text(_shown(label), rules) for label, rules in rule_sets.items())


def as_lucene(rules: Sequence[Rule], document_fields: Sequence[str] = DOCUMENT_FIELDS) -> str:
    """A query in Lucene's classic syntax that matches what the rules cover.

    A word that may be anywhere is looked for in each of `document_fields`.
    """
    return " OR ".join(_lucene_rule(rule, document_fields) for rule in rules) or "(*:* AND NOT *:*)"


def _rule_set_text(label: str, rules: Sequence[Rule]) -> str:
    heads = [f"{label} ← {describe_tests(rule.tests)}." for rule in rules]
    width = min(max(map(len, heads), default=0), 72)
    lines = [
        f"{head:<{width}}  ({rule.positives} right, {rule.negatives} wrong, confidence {rule.confidence:.2f})"
        for head, rule in zip(heads, rules, strict=True)
    ]
    return "\n".join([*lines, f"else not {label}." if rules else f"{label} has no rules."])


def _shown(name: str) -> str:
    """Quoted if it could be read as part of the notation, and escaped if it could steer a terminal."""
    if not name.isprintable():
        return json.dumps(name)
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _lucene_rule(rule: Rule, document_fields: Sequence[str]) -> str:
    # In Lucene NOT only subtracts, so a rule with nothing to subtract from starts from everything.
    wanted = [_lucene_test(test, document_fields) for test in rule.tests if test.present] or ["*:*"]
    unwanted = [f"NOT {_lucene_test(test, document_fields)}" for test in rule.tests if not test.present]
    return f"({' AND '.join(wanted + unwanted)})"


def _lucene_test(test: Test, document_fields: Sequence[str]) -> str:
    # Quotes keep a word from being an operator, and a pair of CJK characters together.
    word = re.sub(r'(["\\])', r"\\\1", test.word)
    fields = document_fields if test.field == ANYWHERE else (test.field,)
    clauses = [f'{_lucene_field(field)}:"{word}"' for field in fields]
    return clauses[0] if len(clauses) == 1 else f"({' OR '.join(clauses)})"


def _lucene_field(name: str) -> str:
    return f"\\{name}" if name in _LUCENE_OPERATORS else _LUCENE_SYNTAX.sub(r"\\\1", name)
