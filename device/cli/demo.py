import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._playing import playing_options, run_player
from tonewheel.device.cli._scanning import scan_and_report
from tonewheel.device.home import Home
from tonewheel.device.tools.demo import write_demo


@click.command()
@playing_options
@in_home
def command(home: Home, output: Output, out: str, input: str) -> None:
    """Compose a small, varied collection and play it. It never mixes with real music."""
    with output.progress() as progress:
        home = write_demo(home, progress)
    scan_and_report(home, output, home.demo)
    run_player(home, output, None, out, input)
