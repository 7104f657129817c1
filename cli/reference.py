"""The manual's command reference, written from the commands themselves."""

from collections.abc import Iterator
from typing import Any

import typer
from typer.main import get_command

from .app import app

_HEAD = """# Commands

`make docs` writes this page from the commands themselves. `fmsd COMMAND --help` prints the same.
The [glossary](glossary.md) explains the terms.
"""


def reference() -> str:
    group: Any = get_command(app)
    overview = (
        f"| [`{name}`](#{name}) | {_one_line(command.help.splitlines()[0])} |"
        for name, command in group.commands.items()
    )
    sections = ("\n".join(_section(*each)) for each in group.commands.items())
    table = "\n".join(["| command | what it does |", "|---|---|", *overview])
    return "\n".join([_HEAD, table + "\n", *sections])


def _section(name: str, command: Any) -> Iterator[str]:
    example = command.epilog.removeprefix("Example: ")
    yield from (f"## {name}\n", f"{command.help}\n", f"```sh\n{example}\n```\n")
    yield from ("| argument or option | meaning | default |", "|---|---|---|")
    for each in command.params:
        typed, default = _one_line(_as_typed(each, typer.Context(command))), _default(each)
        yield f"| `{typed}` | {_one_line(each.help or '')} | {f'`{default}`' * bool(default)} |"
    yield ""


def _as_typed(parameter: Any, context: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar)
    names = " / ".join([*parameter.opts, *parameter.secondary_opts])
    value = parameter.metavar or parameter.display_type(context)
    return names if parameter.is_flag else f"{names} {value}"


def _default(parameter: Any) -> str:
    if parameter.param_type_name == "argument" or parameter.default is None:
        return ""
    if parameter.is_flag:
        names = parameter.opts if parameter.default else parameter.secondary_opts
        return "".join(names[:1])
    return str(parameter.default)


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    print(reference(), end="")
