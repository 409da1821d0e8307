"""Lets every option come from an EXPERT_POOL_* variable or a TOML file as well."""

from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, cast

import click


@cache
def make_configurable(command: click.Command) -> click.Command:
    command.params.append(
        click.Option(
            ["--config"],
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            is_eager=True,
            expose_value=False,
            callback=_use_file,
            help="A TOML file of options. Variables and the command line override it.",
        )
    )
    for key, option in options_by_key(command).items():
        option.envvar = f"EXPERT_POOL_{key.upper()}"
    return command


def options_by_key(command: click.Command) -> dict[str, click.Option]:
    options = (param for param in command.params if isinstance(param, click.Option))
    return {_key(max(option.opts, key=len)): option for option in options}


def _key(name: str) -> str:
    return name.lstrip("-").replace("-", "_")


def _use_file(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Top-level keys serve every command that has such an option, and a table serves the one it names."""
    if path is None:
        return
    group = cast(click.Group, context.find_root().command)
    known = {
        name: options_by_key(cast(click.Command, group.get_command(context, name)))
        for name in group.list_commands(context)
    }
    values = _read(path)
    tables = {name: values.pop(name) for name in known if isinstance(values.get(name), dict)}
    _check_keys(values, {key for options in known.values() for key in options}, f"{path}")
    for name, table in tables.items():
        _check_keys(table, set(known[name]), f"{path}, [{name}]")

    name = str(context.command.name)
    context.default_map = {
        str(option.name): _as_typed(value, option, f"{path}: {key}")
        for key, value in [*values.items(), *tables.get(name, {}).items()]
        if (option := known[name].get(_key(key)))
    }


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise click.UsageError(f"{path} is not TOML in UTF-8: {error}") from error


def _check_keys(values: dict[str, Any], known: set[str], place: str) -> None:
    for key in values:
        if _key(key) not in known:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(_key(key), known, 1))
            raise click.UsageError(f"{place}: there is no option {key!r}{hint}")


def _as_typed(value: Any, option: click.Option, place: str) -> str | list[str]:
    """A value as it would be typed, so that it meets the same checks."""
    if isinstance(value, dict):
        if not option.multiple:
            raise click.UsageError(f"{place} takes a value, not a table")
        value = [f"{name}={item}" for name, item in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    return items if option.multiple else ",".join(items)
