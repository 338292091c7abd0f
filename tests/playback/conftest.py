import shutil
from functools import partial

import pytest

from tests.playback.players import ALBUMS, LENGTH, LOW_RATE, TRACKS_AN_ALBUM, Running, long_song
from tests.support.audio import song, write_audio
from tests.support.commands import run


def write_card(card, samples_of, rate):
    """A card: a home with its music inside, an album for each style."""
    for style in range(ALBUMS):
        for number in range(1, TRACKS_AN_ALBUM + 1):
            write_audio(
                card / "music" / f"album {style}" / f"{9 - number} song.flac",
                samples_of(style, 10 * style + number),
                rate,
                artist=f"Artist {style}{number}",
                albumartist="Various Artists",
                album=f"Album {style}",
                title=f"Song {'abcdef'[style]}{'uvwxyz'[number - 1]}",
                tracknumber=number,
                genre=f"Genre {style}",
            )
    run("--home", card, "scan", card / "music", "--jobs", 1)
    return card


@pytest.fixture(scope="session")
def scanned(tmp_path_factory):
    return write_card(tmp_path_factory.mktemp("card"), partial(song, seconds=LENGTH), 22_050)


@pytest.fixture(scope="session")
def scanned_long(tmp_path_factory):
    return write_card(tmp_path_factory.mktemp("card"), long_song, LOW_RATE)


@pytest.fixture
def card(home, scanned):
    """That card, mounted somewhere else, as the default home."""
    shutil.copytree(scanned, home.path)
    return home


@pytest.fixture
def long_card(home, scanned_long):
    """The same with LONG tracks, for a player that keeps real time."""
    shutil.copytree(scanned_long, home.path)
    return home


@pytest.fixture
def start():
    """Starts players that run beside the test, and ends those that are left."""
    players = []

    def start(*arguments, **options):
        players.append(Running(*arguments, **options))
        return players[-1]

    yield start
    for player in players:
        player.close()
