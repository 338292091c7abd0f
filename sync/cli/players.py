import time
from dataclasses import asdict

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.sync.lan.access import Access
from tonewheel.sync.refresh.players import PlayerStore


@click.group(invoke_without_command=True)
@in_home
def command(home: Home, output: Output) -> None:
    """List the players that sync with this home."""
    if click.get_current_context().invoked_subcommand:
        return
    with PlayerStore(home) as players, Access(home) as access:
        if not players.all():
            output.note("There are no players yet. Run 'tonewheel-sync run TARGET'.")
        for player in players.all():
            sizes = players.copies(player.id).values()
            when = player.synced and time.strftime("%Y-%m-%d %H:%M", time.localtime(player.synced))
            paired = player.id in access.paired()
            output.result(
                f"{player.name}: {len(sizes):,} tracks, {sum(sizes) / 1e6:,.0f} MB, "
                f"last synced {when or 'never'}{', paired' if paired else ''}"
                f"{', sync unfinished' if player.unfinished else ''}",
                name=player.name,
                id=player.id,
                tracks=len(sizes),
                size=sum(sizes),
                synced=player.synced,
                unfinished=player.unfinished,
                paired=paired,
                target=player.target,
                wishes=asdict(player.wishes),
            )


@command.command()
@click.argument("name")
@in_home
def revoke(home: Home, output: Output, name: str) -> None:
    """End a player's access over the LAN."""
    with PlayerStore(home) as players, Access(home, write=True) as access:
        player = players.named(name)
        access.revoke(player.id)
    output.result(f"{player.name} is no longer paired.", name=player.name)


@command.command()
@click.argument("name")
@in_home
def forget(home: Home, output: Output, name: str) -> None:
    """Drop a player with its pins and its access. Its listening then counts for every player."""
    with PlayerStore(home, write=True) as players, Access(home, write=True) as access:
        player = players.named(name)
        access.revoke(player.id)
        players.forget(player.id)
    output.result(f"Forgot {player.name}.", name=player.name)
