"""Write the manual's reference from the code: python scripts/reference.py"""

import ast
import inspect
import json
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import get_args, get_type_hints

import click

from tonewheel.device.cli import main as tonewheel
from tonewheel.device.settings import Range
from tonewheel.device.tools.doctor import settings_sections
from tonewheel.sync.cli import main as tonewheel_sync

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- Written by scripts/reference.py. Change the code's texts, and run that again. -->"
COMMANDS = """# Commands and options

Every command takes `--help`, `--home DIR` and `--json`, and both programs take `--version`.
`--home` names the [home](library.md#the-home), and `--json` prints [JSON Lines](json.md).
The exit status is 0 on success, 1 on failure and 2 for wrong usage. Files that a command passes
over are reported, and don't count as a failure."""
SETTINGS = """# Settings

All settings are optional. Write them into `settings.toml` in the [home](library.md#the-home), and
save it as UTF-8. Tonewheel refuses a name that it doesn't know, and suggests the nearest one.

```toml
[play]
start_volume = 50

[wheel]
exclude_genres = ["Comedy"]
```"""
SHARED_OPTIONS = {"help", "home", "json", "version"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def sentences(*parts):
    return " ".join(" ".join(filter(None, parts)).split())


def option_row(option, context):
    if not option.help:
        raise SystemExit(f"{context.command_path} {option.opts[0]} has no help text.")
    value = "" if option.is_flag else option.make_metavar(context)
    if value.startswith("["):  # a list of choices
        value = value[1:-1]
    default = ""
    if isinstance(option.type, click.IntRange | click.FloatRange):
        value = option.metavar or "N"
    is_told = option.is_flag or "default" in option.help
    if not is_told and isinstance(option.default, str | int | float):
        default = f"The default is `{option.default}`."
    names = ", ".join(f"`{sentences(name, value)}`" for name in option.opts + option.secondary_opts)
    repeat = "May be repeated." if option.multiple and "epeat" not in option.help else ""
    return [names, sentences(option.help, default, repeat)]


def command_blocks(command, name, parent=None):
    context = click.Context(command, info_name=name, parent=parent)
    is_group = isinstance(command, click.Group)
    if not parent:
        yield f"## {name}"
        yield command.help
    elif not is_group or command.invoke_without_command:
        arguments = [piece for each in command.params for piece in each.get_usage_pieces(context)]
        yield f"### {context.command_path}"
        if arguments:
            yield f"`{context.command_path} {' '.join(arguments)}`"
        yield inspect.cleandoc(command.help)
        options = [each for each in command.params if isinstance(each, click.Option)]
        if rows := [option_row(o, context) for o in options if o.name not in SHARED_OPTIONS]:
            yield table(["Option", "Meaning"], rows)
    for inner in command.list_commands(context) if is_group else ():
        yield from command_blocks(command.get_command(context, inner), inner, context)


def setting_rows(section):
    """A setting is described by the string that follows its field."""
    body = ast.parse(inspect.getsource(section)).body[0].body
    texts = {
        field.target.id: text.value.value
        for field, text in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }
    hints = get_type_hints(section, include_extras=True)
    for name in (field.name for field in fields(section)):
        if name not in texts:
            raise SystemExit(f"{section.__name__}.{name} has no description.")
        limits = [f"It must be {each}." for each in get_args(hints[name]) if type(each) is Range]
        default = getattr(section(), name)
        is_unset = not default and (limits or not isinstance(default, int | float))
        shown = "none" if is_unset else f"`{json.dumps(default)}`"
        yield [f"`{name}`", shown, sentences(texts[name], *limits)]


def pages():
    commands = [COMMANDS]
    for program in (tonewheel, tonewheel_sync):
        commands += command_blocks(program, program.name)
    settings = [SETTINGS]
    for name, section in settings_sections().items():
        settings += [
            f"## [{name}]",
            table(["Setting", "Default", "Meaning"], setting_rows(section)),
        ]
    blocks = {"commands.md": commands, "settings.md": settings}
    return {DOCS / name: "\n\n".join([NOTE, *page]) + "\n" for name, page in blocks.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
