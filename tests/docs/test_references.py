"""The manual's references cannot drift from the code."""

import re
from pathlib import Path

import pytest

from worker.cli import COMMANDS, main
from worker.cli.configuration import options_by_key
from worker.monitoring.catalogue import ENTRIES

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
OPTIONS = {
    flag: option
    for name in COMMANDS
    for option in options_by_key(main.get_command(None, name)).values()
    for flag in option.opts + option.secondary_opts
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def metric_rows():
    for entry in ENTRIES:
        labels = ", ".join(f"`{label}`" for label in entry.labels)
        yield f"| `{entry.name.removeprefix('expert_pool_')}` | {entry.kind} | {labels} | {entry.meaning} |"


def test_the_metrics_page_is_the_catalogue():
    rows = re.findall(
        r"^\| `\w+` \| (?:counter|gauge|histogram) .*", PAGES[ROOT / "docs/metrics.md"], re.MULTILINE
    )
    assert rows == list(metric_rows())


def test_every_option_is_in_the_manual():
    mentioned = set(re.findall(r"--[a-z][-a-z]+", "".join(PAGES.values())))
    assert {option.opts[0] for option in OPTIONS.values()} - mentioned == set()


@each_page
def test_the_options_variables_and_metrics_that_it_names_exist(page):
    text = PAGES[page]
    in_commands = re.findall(rf"(?<![-/\w])expert-pool +(?:{'|'.join(COMMANDS)})\b([^`|#\n]*)", text)
    in_tables = re.findall(r"^\| `(--[-a-z]+)", text, re.MULTILINE)
    assert (
        set(re.findall(r"--[a-z][-a-z]+", " ".join(in_commands + in_tables))) - {*OPTIONS, "--help"} == set()
    )
    assert set(re.findall(r"\b(EXPERT_POOL_(?!TEST_|CORPORA)\w+)=", text)) <= {
        o.envvar for o in OPTIONS.values()
    }
    assert set(re.findall(r"\bexpert_pool_\w+", text)) <= {entry.name for entry in ENTRIES}


@each_page
def test_the_defaults_in_its_tables_are_the_real_ones(page):
    for flag, stated in re.findall(r"^\| `(--[-a-z]+)[^|]*\| `?([.\d]+)`? \|", PAGES[page], re.MULTILINE):
        if (default := OPTIONS[flag].default) is not None:  # The settings page's own test has the model's.
            assert float(stated) == default, flag


@each_page
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^-\w]", "", text.lower().replace(" ", "-")) for text in headings]


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+)", PAGES[ROOT / "README.md"])
    assert {ROOT / path for path in linked} >= set(PAGES) - {ROOT / "README.md"}
