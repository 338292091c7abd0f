import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.tools.speed import measure_speed


@click.command()
@in_home
def command(home: Home, output: Output) -> None:
    """Measure this machine on your own music: analysis, decoding, queries and the disk."""
    for timing in measure_speed(home):
        output.result(f"{timing.task:<44}{timing.value:9.2f} {timing.unit}", **timing._asdict())
