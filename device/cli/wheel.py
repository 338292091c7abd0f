from contextlib import ExitStack
from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._tracks import file_option, list_tracks, m3u_option, save_playlist
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.output_file import output_file
from tonewheel.device.wheel.listing import load_listing
from tonewheel.device.wheel.model import require_wheel


@click.command()
@m3u_option
@file_option("--svg", [".svg"], "Write a picture of the regions and genres.")
@click.option("--rebuild", is_flag=True, help="Lay it out anew, turned to match the old wheel.")
@in_home
def command(home: Home, output: Output, m3u: Path | None, svg: Path | None, rebuild: bool) -> None:
    """List the circle in order, or write it as a playlist or a picture."""
    wheel = require_wheel(home)
    if rebuild:
        from tonewheel.device.derived import update_derived

        with output.progress() as progress:
            wheel = update_derived(home, progress, rebuild=True)
    with Library(home) as library:
        with ExitStack() as stack:  # so that the picture stays away if the playlist fails
            if svg:
                from tonewheel.device.wheel.picture import draw

                picture = stack.enter_context(output_file(svg, home))
                picture.write(draw(wheel, load_listing(home)).encode())
                picture.flush()
            if m3u:
                save_playlist(home, output, m3u, library.tracks(wheel.ids))
        if output.json or not (m3u or svg):
            list_tracks(output, wheel, library.tracks(wheel.ids), headings=True)
