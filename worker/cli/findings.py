"""What a retrain found in its examples, as sentences."""

from collections.abc import Iterator

from expert_pool.version_info import VersionInfo
from worker.cli.output import counted

_FIELDS_NAMED = 8


def findings(info: VersionInfo) -> Iterator[str]:
    if fields := info.ignored_fields:
        more = f" and {len(fields) - _FIELDS_NAMED} more" if len(fields) > _FIELDS_NAMED else ""
        names = ", ".join(f"{name!r:.60}" for name in fields[:_FIELDS_NAMED])
        yield f"Fields that give the label away are ignored: {names}{more}."
    if info.tagged_share < 1:
        yield f"Tags look incomplete: the examples have about {info.tagged_share:.0%} of those that apply."
    if info.set_aside:
        yield f"Training left out {counted(info.set_aside, 'label')} that the other examples contradict."
