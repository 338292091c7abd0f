from dataclasses import asdict

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.tools.doctor import examine


@click.command()
@in_home
def command(home: Home, output: Output) -> None:
    """Check sound, knob, processor, disk, databases and settings, and say how to mend each."""
    troubled = {}
    for subject, finding in examine(home):
        cure = [f"{'':19}{finding.cure}"] if finding.cure else []
        line = f"{finding.state:8} {subject:9} {finding.detail}"
        output.result(line, *cure, check=subject, **asdict(finding))
        if finding.state == "problem":
            troubled[subject] = finding
    if troubled:
        raise TonewheelError(f"Problems with: {', '.join(troubled)}.")
