"""The `expert-pool` command. Its modules import the model, Kafka and Redis only once they need them."""

import atexit
import gc
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from expert_pool.errors import ExpertPoolError
from worker.cli.configuration import make_configurable
from worker.terminal import printable

# Each command, in the order of `--help`, and the module that defines it.
COMMANDS = {
    "demo": "demo",
    "run": "run",
    "send": "streams",
    "tail": "streams",
    "learn": "learn",
    "classify": "classify",
    "evaluate": "evaluate",
    "status": "status",
    "phrases": "phrases",
    "rules": "rules",
    "labels": "labels",
    "teachers": "teachers",
    "undo": "teachers",
    "forget": "forget",
    "rebuild": "forget",
    "purge": "recovery",
    "retrain": "versions",
    "versions": "versions",
    "rollback": "versions",
    "export": "archive",
    "import": "archive",
    "reset": "recovery",
}
_MAY_LEAD = ("--state", "--redis", "--kafka", "--model", "--config")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        commands = {item.name: item for item in vars(module).values() if isinstance(item, click.Command)}
        return make_configurable(commands[cmd_name])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and (near := get_close_matches(args[0], COMMANDS, 1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The options that say which model is meant may come before the command, too."""
        at = 0
        while at < len(args) and args[at].partition("=")[0] in _MAY_LEAD:
            at += 1 if "=" in args[at] else 2
        return super().parse_args(ctx, args[at : at + 1] + args[:at] + args[at + 1 :])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ExpertPoolError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group("expert-pool", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="expert-pool")
def main() -> None:
    """A streaming text classifier that learns from each label as it arrives.

    Start with `expert-pool demo`. With no --kafka or --redis, everything is kept in --state.
    """
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out takes a fifth of a short command.
