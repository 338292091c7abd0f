"""`tonewheel-sync artists fetch`."""

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.settings import read_settings


@click.command("fetch")
@click.argument("names", nargs=-1, metavar="[ARTIST]...")
@click.option("--again", is_flag=True, help="Also fetch what is still fresh.")
@in_home
def command(home: Home, output: Output, names: tuple[str, ...], again: bool) -> None:
    """Gather pages, facts and covers for the library's artists from the web.

    This sends artists' names and some titles to MusicBrainz, and asks Wikidata, Wikipedia and the
    Cover Art Archive about what it finds. Stop it at any time: the next run carries on.
    """
    from tonewheel.device.sync_settings import FetchSettings
    from tonewheel.sync.fetch.run import fetch

    if not read_settings(home, "fetch", FetchSettings).contact:
        output.note(
            "The services ask for a contact, and Wikipedia is slow without one. "
            f'Put contact = "your e-mail address" under [fetch] in {home.settings_file}.'
        )
    with output.progress() as progress:
        report = fetch(home, names, again=again, progress=progress)
    if not report.artists and not report.requests:
        raise TonewheelError("The library has no artists to look up. Run 'tonewheel scan FOLDER'.")
    for subject, reason in report.problems:
        output.note(f"{subject}: {reason}.")
    for artist, reason in report.unknown:
        output.result(f"{artist} is left unknown: {reason}.", artist=artist, unknown=reason)
    if report.unknown:
        output.note('To settle an artist, put "Name" = "its MusicBrainz ID" under [fetch.mbids].')
    output.result(
        f"Identified {report.identified} of {report.artists} artists, "
        f"{report.fetched} in this run. New covers: {report.covers}. Requests: {report.requests}.",
        artists=report.artists,
        identified=report.identified,
        fetched=report.fetched,
        covers=report.covers,
        requests=report.requests,
        problems=len(report.problems),
    )
    if report.down:
        raise TonewheelError(" ".join([*report.down, "The next run carries on from here."]))
