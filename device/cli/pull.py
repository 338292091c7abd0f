from typing import Any

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._synced import show_sync
from tonewheel.device.cli._wishes import asked_for, wish_options
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.pull import pull
from tonewheel.device.home import Home


@click.command()
@click.argument("url", required=False)
@click.option("--code", help="Pair first, with the code from 'tonewheel-sync pair'.")
@wish_options
@in_home
def command(home: Home, output: Output, url: str | None, code: str | None, **wishes: Any) -> None:
    """Sync this player with the home computer at URL, or where it last was.

    The budget, format, --albums and name are remembered. At first the budget is the free space.
    """
    asked = asked_for(wishes)
    if code is not None:
        if not url:
            raise click.UsageError("Give the URL that 'tonewheel-sync serve' prints.")
        pair(home, url, code)
    with output.progress() as progress:
        report = pull(home, url, asked, progress)
    show_sync(output, report)
