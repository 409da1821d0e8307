from pathlib import Path

import pytest

from producers import limits

MANUAL = Path(__file__).parents[2] / "docs" / "inputs.md"


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.startswith("MAX_")])
def test_the_manual_states_each_limit(name):
    value = getattr(limits, name)
    (row,) = [line for line in MANUAL.read_text(encoding="utf-8").splitlines() if f"`{name}`" in line]
    assert row.split("|")[2].strip() in (f"{value:,}", f"{value / 1024:g} KiB", f"{value / 2**20:g} MiB")
