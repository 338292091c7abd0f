"""A small home with music in every format, artists' pages, and markup wherever text can be."""

from tests.artists.world import BANDS, learn, page, pages
from tests.covers.pictures import picture
from tests.support.audio import SUFFIXES, song, write_audio, write_song
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import find_track
from tonewheel.device.scan.run import scan
from tonewheel.sync.artists.store import Facts, Member, PageStore, Release

MARKUP = "<img src=x id=injected>\"'</title></text>"
FORMATS = [*(f"Format{suffix[1:]}" for suffix in SUFFIXES), "Formatalac", "Spanone", "Spantwo"]
RATE = 22_050
_SHEET = """PERFORMER "Sampler"
FILE "whole.flac" WAVE
  TRACK 01 AUDIO
    TITLE "Spanone"
    INDEX 01 00:00:00
  TRACK 02 AUDIO
    TITLE "Spantwo"
    INDEX 01 00:04:00
"""


def build(home, music):
    _write_scenes(music)
    for seed, suffix in enumerate(SUFFIXES, 100):
        title = f"Format{suffix[1:]}"
        write_song(music / f"sampler/a{suffix}", 4, seed, 4, title=title, artist="Sampler")
    alac = song(4, 110, 4)
    write_audio(music / "sampler/b.m4a", alac, RATE, "alac", title="Formatalac", artist="Sampler")
    write_song(music / "cue/whole.flac", 5, 111, 8)
    (music / "cue/whole.cue").write_text(_SHEET)
    marked = dict.fromkeys(("artist", "title", "album", "genre"), MARKUP)
    for seed in range(120, 126):
        write_song(music / f"markup/{seed}.flac", 5, seed, 4, **marked)
    scan(home, music, jobs=1)
    _learn(home)


def track_named(home, words):
    with Library(home) as library:
        return find_track(library, words)


def _write_scenes(music):
    for style, (scene, bands) in enumerate(BANDS.items()):
        for number in range(12):
            band, year = bands[number % 3], 1975 + 10 * (number % 3)
            tags = {"artist": band, "album": "First Light", "genre": scene.title(), "date": year}
            path = music / band / f"{number}.flac"
            write_song(path, style, number, 4, title=f"{scene} song {number:02}", **tags)
    (music / "Iron Vulture/cover.png").write_bytes(picture("red"))


def _learn(home):
    with PageStore(home, write=True) as store:
        members = (Member("Ada Stone", ("drums",), True), Member(MARKUP, (MARKUP,), False))
        releases = (Release("First Light (Remaster)", 1975, "album"), Release(MARKUP, 1980, "ep"))
        store.put_facts("Iron Vulture", Facts(members=members, discography=releases))
    reviews = [
        page("Iron Vulture", "metal", "A ballad." * (number < 3))
        | {"url": f"https://example.org/review{number}", "credit": "A. Critic, CC BY"}
        | {"images": [f"https://example.org/{number}.jpg"] * (number < 2)}
        for number in range(9)
    ]
    marked = page(MARKUP, "metal", f"They toured with Blue Lantern.\n{MARKUP} is aggressive.")
    marked |= {"url": "javascript:alert(1)", "title": MARKUP, "credit": MARKUP}
    bridge = page("Null Vector", "electronic", "They sample Smoke Alley.") | {
        "url": "https://a.org"
    }
    bridged = page("Zion Harbour", "reggae", "They cover Smoke Alley.") | {"url": "https://b.org"}
    learn(home, [*pages(), *reviews, marked | {"video": ["javascript:alert(2)"]}, bridge, bridged])
