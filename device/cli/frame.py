"""What all commands share: lazy loading, common options, output, and errors without tracebacks."""

import errno
import functools
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from tonewheel.device.errors import TonewheelError, explain, missing_extra
from tonewheel.device.home import Home
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.text import printable

_NOTES_SHOWN = 20
_encode = json.JSONEncoder(default=os.fspath).encode


class Program(click.Group):
    """A program that imports only the subcommand that runs.

    `functions` maps each subcommand's name to "module:function" within `package`.
    """

    def __init__(self, name: str, package: str, functions: Mapping[str, str], help: str) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self._package = package
        self._functions = functions
        shared_options(self)
        click.version_option(package_name="tonewheel")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._functions)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._functions:
            return None
        module, function = self._functions[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"{self._package}.{module}"), function)
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Our matrices are small and our parallelism is by process, so BLAS threads only cost.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _prepare_streams()
        try:
            return super().main(*args, **kwargs)
        except (TonewheelError, OSError) as error:
            message = explain(error)
        except RuntimeError as error:
            # Before Python 3.13, `Path.resolve` wraps the OSError for a loop of links. Arguments
            # are checked when they are parsed, but a card or a music folder may hold a loop too.
            if getattr(error.__context__, "errno", None) != errno.ELOOP:
                raise
            message = str(error)
        except ModuleNotFoundError as error:
            missing = error.name or str(error)
            if extra := missing_extra(error):
                package = missing.partition(".")[0]
                message = f"This needs '{package}'. Install Tonewheel with its [{extra}] extra."
            else:
                message = f"The installation lacks '{missing}'. Install Tonewheel again."
        click.echo(f"Error: {printable(message)}", err=True)
        _flush_or_drop()
        sys.exit(1)


@dataclass(frozen=True)
class Output:
    """Results go to standard output, as text or as JSON Lines. All else goes to standard error."""

    json: bool

    def result(self, *lines: str, **fields: object) -> None:
        """Print the lines for a person, or under --json the fields, if any, as one line."""
        if not self.json:
            sys.stdout.writelines(printable(line) + "\n" for line in lines)
        elif fields:
            sys.stdout.write(_encode(fields) + "\n")

    def note(self, line: str) -> None:
        print(printable(line), file=sys.stderr)

    def notes(self, lines: Sequence[str], rest: str = " like these") -> None:
        """Print the first lines and count the others. `rest` ends the sentence that counts them."""
        for line in lines[:_NOTES_SHOWN]:
            self.note(line)
        if len(lines) > _NOTES_SHOWN:
            self.note(f"And {len(lines) - _NOTES_SHOWN:,} more{rest}.")

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        """Show a progress bar with the time left, if standard error is a terminal."""
        if not sys.stderr.isatty():
            yield no_progress
            return
        from rich import progress as bars
        from rich.console import Console

        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        ) as display:
            display.add_task("", total=None)

            def show(stage: str, done: int, total: int) -> None:
                if printable(stage) != display.tasks[0].description:
                    display.remove_task(display.tasks[0].id)  # a reset would keep its total
                    display.add_task(printable(stage), total=total or None)
                display.update(display.tasks[0].id, completed=done, total=total or None)

            yield show


def in_home(function: Callable[..., None]) -> Any:
    """Pass a command a Home and an Output before its arguments. It is the innermost decorator."""

    @functools.wraps(function)
    def call(**arguments: Any) -> None:
        context = click.get_current_context()
        if context.invoked_subcommand:  # a group's own function runs only without one
            return
        output = Output(json=context.meta.get("tonewheel.json", False))
        home = Home.at(context.meta.get("tonewheel.home"))
        try:
            function(home, output, **arguments)
        except (LookupError, ValueError, ArithmeticError):
            _check_array_files(home)
            raise
        sys.stdout.flush()

    return shared_options(call)


def can_ask() -> bool:
    """Whether someone can answer a question. A job in the background would be stopped by one."""
    try:
        return sys.stderr.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # the input is not this process's terminal
        return False


def shared_options(command: Any) -> Any:
    """Add --home and --json, which may stand before or after a subcommand's name."""
    option = functools.partial(click.option, expose_value=False, callback=_remember)
    home_help = (
        "The folder with the library's state (default: $TONEWHEEL_HOME, or the data folder)."
    )
    command = option("--json", is_flag=True, help="Print JSON Lines.")(command)
    return option("--home", type=click.Path(file_okay=False), help=home_help)(command)


class ResolvablePath(click.Path):
    """A path that need not exist, but is not a loop of links."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        Path(value).resolve()  # `Program.main` reports a loop
        return super().convert(value, param, ctx)


class MeasureName(click.Choice[str]):
    """A measure's name. The measures need NumPy, so they are imported only to check or list one."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @functools.cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from tonewheel.device.similarity.space import MEASURES

        return MEASURES


def file_option(name: str, suffixes: list[str], help: str) -> Callable[[Any], Any]:
    """Make an option for a file to write. Its suffix is checked, so a typo can't replace a song."""

    def check(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"The file's name must end in {' or '.join(suffixes)}.")
        return path

    kind = ResolvablePath(dir_okay=False, path_type=Path)
    return click.option(name, type=kind, callback=check, help=help)


m3u_option = file_option("--m3u", [".m3u", ".m3u8"], "Write a playlist with relative paths.")


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        context.meta[f"tonewheel.{option.name}"] = value


def _check_array_files(home: Home) -> None:
    """Raise if an array file is damaged. They are mapped unchecked, so damage looks like a bug."""
    from tonewheel.device.storage.arrays import discard_damaged

    if damaged := discard_damaged(home.derived):
        raise TonewheelError(f"{damaged[0]} was damaged. Run 'tonewheel scan' to rebuild it.")


def _prepare_streams() -> None:
    """Open the streams that a service left closed, and replace characters the locale lacks."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            # This takes the closed stream's descriptor, so that no database or pipe gets it.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _flush_or_drop() -> None:
    """Drop output that a full disk refuses, or Python would try again at exit and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
