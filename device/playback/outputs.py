"""From the name of an output to a deck."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.output_file import output_file
from tonewheel.device.playback.deck import Deck, OutputLost
from tonewheel.device.playback.local import LocalDeck
from tonewheel.device.playback.settings import PlaySettings
from tonewheel.device.playback.sinks import RecordingFull, Sink, WavFile

_OTHERS = "null, a .wav file or mpd://HOST:PORT"


@contextmanager
def open_deck(
    output: str, settings: PlaySettings, home: Home, folder: Path | None
) -> Iterator[Deck]:
    """A recording appears only if the block succeeds. `folder` is about to join the library."""
    if output.startswith("mpd://") or not output.lower().endswith(".wav"):
        with closing(_deck(output, settings, home)) as deck:
            yield deck
        return
    path = Path(output).expanduser()
    if path.is_symlink() and (path.is_file() or not path.exists()):
        path = path.resolve()  # the link may lead to a disk with more room
    full = None
    with (
        output_file(path, home, folder) as file,
        closing(LocalDeck(WavFile(file, settings.rate))) as deck,
    ):
        try:
            yield deck
        except RecordingFull as error:
            full = error  # hours of recording are worth keeping
    if full:
        raise full


def _deck(output: str, settings: PlaySettings, home: Home) -> Deck:
    if output.startswith("mpd://"):
        from tonewheel.device.playback.mpd import MpdDeck

        return MpdDeck(output, home)
    if output == "speaker":
        from tonewheel.device.playback.speaker import Speaker

        try:
            return LocalDeck(Speaker(settings.rate, settings.device))
        except OutputLost as error:
            raise TonewheelError(f"{error} Connect one, or give --output {_OTHERS}.") from None
    if output == "null":
        return LocalDeck(Sink(settings.rate))
    raise TonewheelError(f"The output is speaker, {_OTHERS}, not '{output}'.")
