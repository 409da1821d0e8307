"""The manual's tables of commands and settings cannot drift from the code."""

import re
from pathlib import Path

import pytest

from expert_pool import ModelSettings
from worker.cli import COMMANDS, options, run
from worker.cli.configuration import options_by_key

DOCS = Path(__file__).parents[3] / "docs"
GROUPS = ["LOCATION", "KAFKA", "TOPICS", "DECISION", "DETAIL", "LEARNING", "WORKER"]


def table_of(group):
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name in getattr(options, group):
        option = options_by_key(run.run)[name]
        default = getattr(ModelSettings(), name) if group == "LEARNING" else option.default
        rows.append(f"| `{option.opts[0]}` | {f'`{default}`' if default else ''} | {option.help} |")
    return "\n".join(rows) + "\n\n"


@pytest.mark.parametrize("group", GROUPS)
def test_the_settings_page_has_each_table(group):
    assert table_of(group) in (DOCS / "settings.md").read_text() + "\n"


def test_every_model_setting_is_an_option():
    assert set(options.LEARNING) == set(ModelSettings.__struct_fields__)


def test_the_commands_page_lists_every_command():
    table = (DOCS / "commands.md").read_text().partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|([^|]+)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(COMMANDS)
