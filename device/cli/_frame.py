"""What all commands share: lazy loading, --home and --json, and errors without tracebacks."""

import functools
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from tonewheel.device.cli._output import Output, flush_or_drop, prepare_streams
from tonewheel.device.errors import TonewheelError, explain, missing_extra
from tonewheel.device.home import Home
from tonewheel.device.text import printable

# pathlib raises a plain RuntimeError for a loop of links, and for a ~user who doesn't exist.
_BAD_PATHS = ("Symlink loop", "Could not determine home")


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        context.meta[f"tonewheel.{option.name}"] = value


def shared_options(command: Any) -> Any:
    """Accepted both before and after a subcommand's name."""
    option = functools.partial(click.option, expose_value=False, callback=_remember)
    home_help = (
        "The folder with the library's state (default: $TONEWHEEL_HOME, or the data folder)."
    )
    command = option("--json", is_flag=True, help="Print JSON Lines.")(command)
    return option("--home", type=click.Path(file_okay=False), help=home_help)(command)


def in_home(function: Callable[..., None]) -> Any:
    """The innermost decorator of a command: passes a Home and an Output before its arguments."""

    @functools.wraps(function)
    def call(**arguments: Any) -> None:
        chosen = click.get_current_context().meta
        output = Output(json=chosen.get("tonewheel.json", False))
        home = Home.at(chosen.get("tonewheel.home"))
        try:
            function(home, output, **arguments)
        except (LookupError, ValueError, ArithmeticError):
            _blame_damage(home)
            raise
        sys.stdout.flush()

    return shared_options(call)


def _blame_damage(home: Home) -> None:
    """Array files are mapped unchecked, for speed, so damage in one first shows as a bug would."""
    from tonewheel.device.storage.arrays import discard_damaged

    if damaged := discard_damaged(home.derived):
        raise TonewheelError(f"{damaged[0]} was damaged. Run 'tonewheel scan' to rebuild it.")


class Program(click.Group):
    """Imports only the subcommand that runs, so that none pays for another's libraries."""

    def __init__(self, name: str, package: str, help: str) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self.package = package
        shared_options(self)
        click.version_option(package_name="tonewheel")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        (folder,) = sys.modules[self.package].__path__
        return sorted(name.removesuffix(".py") for name in os.listdir(folder) if name[0].isalpha())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{self.package}.{cmd_name}").command
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Our matrices are small and our parallelism is by process, so BLAS threads only cost.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        prepare_streams()
        try:
            return super().main(*args, **kwargs)
        except (TonewheelError, OSError) as error:
            message = explain(error)
        except RuntimeError as error:
            if not str(error).startswith(_BAD_PATHS):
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
        flush_or_drop()
        sys.exit(1)
