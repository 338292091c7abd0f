"""Every section of settings.toml, whichever extras are installed."""

from collections.abc import Iterator

from tonewheel.device.artists.settings import ArtistSettings
from tonewheel.device.controls.bindings import KnobSettings
from tonewheel.device.doctor.finding import Finding
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.playback.settings import PlaySettings
from tonewheel.device.settings import SECTIONS, read_settings
from tonewheel.device.sync_settings import FetchSettings, SyncSettings


def check_settings(home: Home) -> Iterator[Finding]:
    from tonewheel.device.wheel.held_back import WheelSettings

    declared: dict[str, type] = {
        "wheel": WheelSettings,
        "play": PlaySettings,
        "knob": KnobSettings,
        "artists": ArtistSettings,
        "fetch": FetchSettings,
        "sync": SyncSettings,
    }
    messages = set()
    for name in SECTIONS:
        try:
            read_settings(home, name, declared[name])
        except TonewheelError as error:
            messages.add(str(error))
    for message in sorted(messages):
        yield Finding("problem", message, "Correct that line, or delete it to get the default.")
    if not messages:
        state = "is valid" if home.settings_file.exists() else "is absent, so the defaults apply"
        yield Finding("ok", f"{home.settings_file} {state}.")
