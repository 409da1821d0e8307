import pytest

from expert_pool import Document


@pytest.fixture
def learned(cli):
    """One label goes with wheat, and the other with opec in the title but not in the text."""
    kinds = [("", "wheat", ["grain"]), ("opec", "", ["oil, gas"]), ("", "opec", []), ("", "", [])]
    documents = [
        Document(title=f"news {title}", text=f"story{number} {text}", labels=labels)
        for number, (title, text, labels) in enumerate(kinds * 18)
    ]
    cli("learn", "-", records=documents)


def test_prints_rules_in_each_form(cli, learned):
    assert cli("rules").stdout.splitlines() == [
        "grain ← wheat ∈ document.  (18 right, 0 wrong, confidence 0.95)",
        "else not grain.",
        "",
        '"oil, gas" ← opec ∈ title.  (18 right, 0 wrong, confidence 0.95)',
        'else not "oil, gas".',
    ]
    test = {"field": "document", "word": "wheat", "present": True}
    rule = {"tests": [test], "positives": 18, "negatives": 0, "confidence": 0.95}
    assert cli("rules", "grain", "--json").json() == [{"grain": [rule]}]
    assert cli("rules", "grain", "--lucene").stdout == '((title:"wheat" OR text:"wheat"))\n'
    assert cli("rules", "--lucene", "--lucene-field", "body").stdout.splitlines() == [
        'grain\t(body:"wheat")',
        'oil, gas\t(title:"opec")',
    ]
    assert cli("rules", "oil, gas", "--lucene", "--json").json() == [{"oil, gas": '(title:"opec")'}]


def test_a_mistyped_label_or_model_is_named(cli, learned):
    assert "no label 'grian'; did you mean 'grain'?" in cli("rules", "grian", status=1).stderr
    assert "there is no model other" in cli("rules", "--model", "other", status=1).stderr
