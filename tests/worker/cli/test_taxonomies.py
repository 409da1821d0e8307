import pytest

from expert_pool import Classifier, Document
from tests.stories import stories


@pytest.fixture
def taxonomy(tmp_path):
    (tmp_path / "topics.csv").write_text(
        "name,code,parent\ntrade,t,\ngrain,g,t\noil,o,t\nsport,s,\ngolf,f,s\n"
    )
    return tmp_path / "topics.csv"


def codes_for(cli, text):
    return cli("classify", records=[Document(text=text)]).json()[0]["codes"]


def test_import_learn_merge_and_export(cli, taxonomy, tmp_path):
    assert "imported 5 concepts" in cli("labels", "import", taxonomy).stderr
    cli("learn", records=stories(90))
    assert codes_for(cli, "wheat barley harvest") == {"trade": "t", "grain": "g"}
    assert ["grain", "30", "g", "trade"] in [line.split() for line in cli("labels").stdout.splitlines()]
    assert "retired golf" in cli("labels", "retire", "--rarer-than", 5).stderr  # Trade has its children's.

    assert "no label 'g' or no label 'x'" in cli("labels", "merge", "g", "x", status=1).stderr
    assert "merged g into oil" in cli("labels", "merge", "g", "oil").stderr
    assert "left as they are: 2" in cli("labels", "import", taxonomy).stderr
    assert codes_for(cli, "wheat barley harvest") == {"trade": "t", "oil": "o"}
    cli("export", tmp_path / "model")
    model = Classifier.load(tmp_path / "model")
    assert model.rules()["trade"]  # The trainer knew the parents.
    assert [(one.label, one.code, one.parents) for one in model.taxonomy][-1] == ("oil", "o", ["trade"])


def test_an_import_that_does_not_fit_says_so(cli, taxonomy):
    cli("learn", "--max-labels", 4, records=stories(9))
    assert "1 concept did not fit" in cli("labels", "import", taxonomy, status=1).stderr
    assert "No such file" in cli("labels", "import", "absent.csv", status=1).stderr
