"""A flag for each field of a settings class, so that a setting is declared once."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

# Keeps settings apart from a command's other arguments, whatever they are called.
_PREFIX = "setting:"


def add_settings(
    parser: ArgumentParser, settings: type[BaseModel], *, skip: Collection[str] = (), show_defaults: bool = True
) -> None:
    """Values stay text, for the class to check. A flag that is not given leaves no trace."""
    group = parser.add_argument_group("settings")
    for name, field in settings.model_fields.items():
        if name in skip:
            continue
        kind = _without_none(field.annotation)
        details: dict[str, Any] = {"metavar": _placeholder(name, kind)}
        if kind is bool:
            details = {"action": BooleanOptionalAction}
        elif get_origin(kind) in (list, tuple):
            details["type"] = _split_choices if get_origin(get_args(kind)[0]) is Literal else _split
        description = f"{field.description}{_default(field.default) if show_defaults else ''}"
        group.add_argument(
            f"--{name.replace('_', '-')}",
            dest=_PREFIX + name,
            default=SUPPRESS,
            help=description.replace("%", "%%"),
            **details,
        )


def given_settings(arguments: Namespace) -> dict[str, Any]:
    return {name.removeprefix(_PREFIX): value for name, value in vars(arguments).items() if name.startswith(_PREFIX)}


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        return next(member for member in get_args(kind) if member is not type(None))
    return kind


def _placeholder(name: str, kind: Any) -> str:
    if get_origin(kind) in (list, tuple):
        return f"{_placeholder(name.removesuffix('s'), get_args(kind)[0])},..."
    if get_origin(kind) is Literal:
        return "{" + ",".join(map(str, get_args(kind))) + "}"
    return {int: "N", float: "X"}.get(kind, name.rpartition("_")[2].upper())


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _split_choices(text: str) -> list[str]:
    return [] if text in ("", "none") else _split(text)


def _default(value: object) -> str:
    if isinstance(value, bool):
        value = "on" if value else "off"
    elif isinstance(value, list | tuple):
        value = ",".join(value) or None
    return "" if value is None else f" Default: {value}."
