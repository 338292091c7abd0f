import shutil
import time

import pytest

from tests.support.audio import write_song
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan

SONGS = {
    "a/help.flac": {"artist": "The Beatles", "title": "Help!", "album": "Help!"},
    "b/help.flac": {"artist": "Beatles, The", "title": "Help!", "album": "1"},
    "c/jóga.flac": {"artist": "Björk", "title": "Jóga", "album": "Homogenic"},
    "d/one.flac": {"artist": "#1 Dads", "title": "So Soldier", "album": "About Face"},
}


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    for seed, (name, tags) in enumerate(SONGS.items()):
        write_song(folder / "music" / name, seed=seed, seconds=8, **tags)
    scan(Home(folder / "home"), folder / "music", jobs=1)
    return folder


@pytest.fixture
def music(home, scanned):
    shutil.copytree(scanned / "home", home.path)
    return scanned / "music"


@pytest.fixture
def take(home, music, tmp_path):
    def take(text):
        (tmp_path / "log").write_bytes(text if isinstance(text, bytes) else text.encode())
        report = import_history(home, tmp_path / "log")
        return report.added, report.known, report.unmatched, report.unreadable

    return take


@pytest.fixture
def heard(home, music):
    def heard(*fields):
        with History(home) as history, Library(home) as library:
            return [
                (library.track(e.track).path.parent.name, e.kind, *(getattr(e, f) for f in fields))
                for e in history.events()
            ]

    return heard


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()
