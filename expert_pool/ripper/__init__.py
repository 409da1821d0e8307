"""RIPPER, the rule learner of section 2.1 of Cohen and Singer (1999).

`learner` is the paper's Figure 2. It calls the compiled loops in `growing`, `pruning` and
`description_length`, which work on the `bitsets` and postings of an `index`. `rules` is the
readable form of what was learned, and loads without numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expert_pool.ripper.index import LearnedRule, TermIndex
    from expert_pool.ripper.learner import learn_rules

__all__ = ["LearnedRule", "TermIndex", "learn_rules"]

_HOMES = {"LearnedRule": "index", "TermIndex": "index", "learn_rules": "learner"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
