import time

import pytest

from tests.wheel.homes import song, stock
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.listing import load_listing
from tonewheel.device.playable import held_back, held_back_counts

CASES = [
    ("audiobook", song(genre="Audiobook")),
    ("audiobook", song(genre="Hörbuch", seconds=4000)),
    ("audiobook", song(genre="Fantasy; Spoken Word")),
    ("audiobook", song(path="Audio Books/Dune/01.mp3")),
    ("audiobook", song(path="Dune.M4B")),
    ("podcast", song(genre="podcast")),
    ("podcast", song(path="Podcasts/Show/episode.mp3")),
    ("long", song(seconds=3600)),
    ("silence", song(silent=True)),
    ("christmas", song(genre="Holiday")),
    ("christmas", song(title="Last Christmas")),
    ("christmas", song(title="Jingle Bell Rock")),
    ("christmas", song(album="Weihnachtslieder")),
    ("christmas", song(path="X-Mas/Carol/one.mp3")),
    (None, song(path="Noel Gallagher/Holiday/one.mp3", title="Holiday", artist="Noel Gallagher")),
    (None, song(title="Podcast", album="Speech", artist="Billie Holiday")),
    (None, song(title="Echoes", seconds=1410)),
]


def set_month(monkeypatch, month):
    monkeypatch.setattr(time, "time", lambda: time.mktime((2031, month, 15, 12, 0, 0, 0, 0, 0)))


def reasons(home):
    listing = load_listing(home)
    masks = held_back(home, listing)
    return [next((r for r in masks if masks[r][n]), None) for n in range(len(listing["id"]))]


def test_each_kind_is_recognised_and_counted_once(home, monkeypatch):
    set_month(monkeypatch, 7)
    stock(home, [entry for _, entry in CASES])
    assert reasons(home) == [reason for reason, _ in CASES]
    counts = {"silence": 1, "audiobook": 5, "podcast": 2, "christmas": 5, "long": 1}
    assert held_back_counts(home) == counts


def test_the_season_and_the_settings_take_effect_without_a_scan(home, monkeypatch):
    stock(home, [song(genre="Christmas"), song(seconds=1200), song(genre="Podcast")])
    set_month(monkeypatch, 12)
    assert reasons(home) == [None, None, "podcast"]
    home.settings_file.write_text(
        "[wheel]\nchristmas_months = [1]\nlongest_minutes = 15\nhold_back = ['christmas', 'long']"
    )
    assert reasons(home) == ["christmas", "long", None]


@pytest.mark.parametrize(
    ("setting", "excluded"),
    [
        ("exclude_folders = 'kids'", [0, 1]),
        ("exclude_folders = ['Mixed\\Kids\\']", [1]),
        ("exclude_folders = ['{music}/Kids/']", [0]),
        ("exclude_folders = ['Bjo\u0308rk', '']", [3]),
        ("exclude_genres = ['hip hop', '']", [2]),
        ("exclude_genres = ['Rock']", []),
    ],
)
def test_exclusions(home, setting, excluded):
    paths = ["Kids/a.mp3", "Mixed/Kids/More/a.mp3", "Kids on the Block/a.mp3", "Björk/a.mp3"]
    genres = ["", "Rockabilly", "Pop/Hip-Hop", ""]
    stock(home, [song(path=p, genre=g) for p, g in zip(paths, genres, strict=True)])
    home.settings_file.write_text("[wheel]\n" + setting.format(music=home.music))
    assert [n for n, reason in enumerate(reasons(home)) if reason == "excluded"] == excluded


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("hold_back = ['podcasts']", "Did you mean 'podcast'"),
        ("christmas_months = [13]", "1 to 12"),
        ("longest_minutes = nan", "above 0"),
    ],
)
def test_bad_settings_are_explained(home, setting, message):
    stock(home, [song()])
    home.settings_file.write_text(f"[wheel]\n{setting}")
    with pytest.raises(TonewheelError, match=message):
        held_back_counts(home)
