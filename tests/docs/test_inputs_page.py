"""The examples in docs/inputs.md, run as written."""

import re

from producers.inputs import read_inputs
from producers.wire import encode
from tests.docs.reader import ROOT

PAGE = (ROOT / "docs" / "inputs.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_sample_table_gives_the_records_shown_and_the_program_reads_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, records, *_ = blocks("text")
    (tmp_path / "stories.csv").write_text(table)
    assert [encode(record).decode() for record in read_inputs(["stories.csv"])] == records.splitlines()
    (program,) = blocks("python")
    exec(program, {})
    assert capsys.readouterr().out.splitlines() == ["1 ['grain', 'trade']", "2 []", "3 None"]
