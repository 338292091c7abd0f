"""The commands for the web pages and for syncing over the LAN: `serve` and `pair`."""

import errno
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from tonewheel.device.cli.frame import Output, in_home
from tonewheel.device.errors import TonewheelError, missing_extra
from tonewheel.device.home import Home

_PORT = click.IntRange(0, 65_534)


@click.command()
@click.option(
    "--port",
    type=_PORT,
    default=8765,
    show_default=True,
    help="The port of the web pages. 0 picks a free one.",
)
@click.option(
    "--sync-port", type=_PORT, help="The port for 'tonewheel pull' (default: the next port)."
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 admits other machines that have the token.",
)
@click.option(
    "--name",
    "names",
    multiple=True,
    help="Another name for this machine, such as a proxy's. The token is then demanded.",
)
@click.option("--token", is_flag=True, help="Demand the token on this machine too.")
@in_home
def serve_command(
    home: Home,
    output: Output,
    port: int,
    sync_port: int | None,
    host: str,
    names: tuple[str, ...],
    token: bool,
) -> None:
    """Serve the web pages, and let paired players sync over the LAN, until Ctrl-C.

    With only the [remote] extra, it serves the wheel and the remote, and no player syncs from it.
    """
    try:
        from tonewheel.sync.web.app import web_pages
        from tonewheel.sync.web.guard import Guard
    except ModuleNotFoundError as error:
        if not missing_extra(error):
            raise
        raise TonewheelError(
            f"This needs '{error.name}'. Install Tonewheel with its [home] extra, "
            "or on a player with [remote]."
        ) from None
    from tonewheel.sync.artists.build import update_knowledge

    if not host.strip():
        raise click.UsageError("--host needs an address, such as 0.0.0.0.")
    with _if_installed(output, "Updating the artist data"), output.progress() as progress:
        update_knowledge(home, progress)
    sys.unraisablehook = _report_unless_disconnected
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as servers:
        guard = Guard.for_host(home, host, names, token=token)
        pages, players = servers.enter_context(web_pages(home, host, port, guard)), None
        with _if_installed(output, "Syncing other players from here"):
            from tonewheel.sync.lan.server import lan_sync

            chosen = port and port + 1 if sync_port is None else sync_port
            players = servers.enter_context(lan_sync(home, host, chosen))
        gc.freeze()  # or some requests would wait while the collector scans every library
        lines = [f"Pages:   {pages}", *([f"Players: {players}"] if players else [])]
        output.result(*lines, pages=pages, players=players)
        sys.stdout.flush()
        threading.Event().wait()


@contextmanager
def _if_installed(output: Output, job: str) -> Iterator[None]:
    """Pass over a job that the [remote] extra is too small for, and say so."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not missing_extra(error):
            raise
        output.note(f"{job} needs the [home] extra, so it is left out.")


def _report_unless_disconnected(failure: "sys.UnraisableHookArgs") -> None:
    """Hide the error that Python 3.13 prints when cheroot flushes to a browser that has left."""
    if not (isinstance(failure.exc_value, OSError) and failure.exc_value.errno == errno.EBADF):
        sys.__unraisablehook__(failure)


@click.command()
@in_home
def pair_command(home: Home, output: Output) -> None:
    """Make a code that lets one player sync over the LAN."""
    from tonewheel.sync.lan.access import CODE_MINUTES, Access, server_fingerprint

    with Access(home, write=True) as access:
        code = access.new_code(server_fingerprint(home))
    output.result(
        f"Within {CODE_MINUTES} minutes, while 'tonewheel-sync serve --host 0.0.0.0' runs here, "
        "run this on the player:",
        f"  tonewheel pull --code {code}",
        code=code,
    )
