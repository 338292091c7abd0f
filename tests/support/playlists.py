"""Read back the playlists that Tonewheel writes."""

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.playlist import playlist_entries


def read_m3u(path):
    """The entries as absolute paths, whether or not the files exist."""
    with Library(Home.at(path.parent / "no home")) as empty:
        return [entry for entry, _ in playlist_entries(empty, path)]
