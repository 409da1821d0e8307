import pytest
from msgspec import json

from expert_pool.experts.ripper.rules import ANYWHERE, Rule, as_lucene, as_text, describe_tests
from expert_pool.experts.ripper.rules import Test as WordTest  # Or pytest would collect it.

IRELAND = [
    Rule([WordTest("title", "ireland")], 40, 2, 0.93),
    Rule([WordTest(ANYWHERE, "ira"), WordTest(ANYWHERE, "tax", present=False)], 9, 0, 0.909),
]


def test_text_reads_like_figure_1():
    assert as_text({"ireland": IRELAND, "rare": []}).splitlines() == [
        "ireland ← ireland ∈ title.                 (40 right, 2 wrong, confidence 0.93)",
        "ireland ← ira ∈ document, tax ∉ document.  (9 right, 0 wrong, confidence 0.91)",
        "else not ireland.",
        "",
        "rare has no rules.",
    ]


def test_names_cannot_pass_for_notation_or_steer_a_terminal():
    assert (
        describe_tests([WordTest("a, b", "\x1b[2J"), WordTest("title", "中国")])
        == '"\\u001b[2J" ∈ "a, b", 中国 ∈ title'
    )
    assert describe_tests([]) == "true"


def test_json_has_every_part_of_a_rule():
    test = {"field": "title", "word": "ireland", "present": True}
    rule = {"tests": [test], "positives": 40, "negatives": 2, "confidence": 0.93}
    assert json.decode(json.encode({"ireland": IRELAND[:1]})) == {"ireland": [rule]}


def test_lucene_looks_for_a_word_in_every_field_of_the_document():
    assert as_lucene(IRELAND) == (
        '(title:"ireland") OR ((title:"ira" OR text:"ira") AND NOT (title:"tax" OR text:"tax"))'
    )


@pytest.mark.parametrize(
    ("tests", "query"),
    [
        ([], "(*:*)"),
        ([WordTest(ANYWHERE, "tax", present=False)], '(*:* AND NOT body:"tax")'),
        ([WordTest("x-mailer: (a)", 'say "AND" \\')], r'(x\-mailer\:\ \(a\):"say \"AND\" \\")'),
        ([WordTest("OR", "c++*")], r'(\OR:"c++*")'),
    ],
)
def test_lucene_escapes_and_never_only_subtracts(tests, query):
    assert as_lucene([Rule(tests, 1, 0, 0.5)], ["body"]) == query


def test_no_rules_match_nothing_in_lucene():
    assert as_lucene([]) == "(*:* AND NOT *:*)"
