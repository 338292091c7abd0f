"""Run a scan and tell how it went, for every command that begins with one."""

from pathlib import Path

from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.scan.run import ScanReport, scan


def scan_and_report(
    home: Home,
    output: Output,
    folder: Path | None,
    jobs: int | None = None,
    measure: str | None = None,
    retry: bool = False,
) -> ScanReport:
    with output.progress() as progress:
        report = scan(home, folder, jobs=jobs, measure=measure, progress=progress, retry=retry)
    for line in report.problems():
        output.note(line)
    return report
