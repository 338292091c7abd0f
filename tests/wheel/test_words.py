"""Words for tracks, the names that regions get from them, and the names that a listener gives."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.support.audio import write_song
from tests.support.commands import records, run
from tests.support.derived import update_wheel
from tests.wheel.homes import song, stock
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.derived import rename_region
from tonewheel.device.home import Home
from tonewheel.device.library.listing import load_listing
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.space import load_space
from tonewheel.device.wheel.filters import TrackFilter, parse_tempo
from tonewheel.device.wheel.model import NO_CUT, load_wheel, wheel_file
from tonewheel.device.wheel.naming import name_regions
from tonewheel.device.wheel.words import CALM_WORDS, LIVELY_WORDS, SCALES, Words, describing_words
from tonewheel.sync.refresh.run import sync_card

GENRES = ("Rock", "Jazz", "Folk", "Techno")
SONGS = [song(n % 4, genre=GENRES[n % 4]) for n in range(200)]


def having(home, **fields):
    return np.flatnonzero(TrackFilter(**fields).mask(home, load_listing(home))).tolist()


def members(wheel, name):
    return set(wheel.ids[wheel.span(wheel.find_region(name))].tolist())


@pytest.mark.parametrize("seed", range(6))
def test_names_make_sense_beside_their_parents_and_siblings(home, seed):
    draw = random.Random(seed)
    songs = []
    for style in draw.choices(range(8), k=600):
        genre = draw.choice([GENRES[style % 3]] * 3 + [""])
        sound = {"h2a": draw.gauss(0.25 + style / 16, 0.1), "tempo": draw.choice([0, 70, 120, 170])}
        songs.append(song(style, genre=genre, artist=f"Band {style}{draw.randrange(3)}", **sound))
    wheel = stock(home, songs, seed=seed)
    assert len({region.name.split(" · ")[0] for region in wheel.regions()}) == len(wheel.regions())
    for region in wheel.walk():
        lineage = [set(r.name.split(" · ")) for r in wheel.regions_at(region.start)]
        *above, own = lineage[: region.level + 1]
        words = own.union(*above)
        assert own not in above and not (words & CALM_WORDS and words & LIVELY_WORDS)
        assert all(len(words & scale) <= 1 for scale in SCALES)


def test_a_guess_gives_way_to_the_files_own_tags(home):
    tags = [{}, {"genre": "Classical"}, {"genre": "Rock", "year": "1994"}, {"genre": "Fado"}]
    stock(home, [song(**each) for each in (*tags, {"genre": "Soundtrack", "mood": "Sad"})])
    space, guesses = load_space(home), ["jazz", "metal", "piano", "80s", "happy"]
    model = space.model | {"words": np.array(guesses)}
    tracks = space.tracks | {"tags": np.tile(np.arange(5, dtype=np.int16), (5, 1))}
    words = describing_words(load_listing(home), replace(space, model=model, tracks=tracks), None)
    found = {w: np.flatnonzero(words.tracks_with(w.__eq__)).tolist() for w in guesses}
    assert found == {
        "jazz": [0, 4],
        "metal": [0, 2, 4],
        "piano": [0, 1, 2, 3, 4],
        "80s": [0, 1, 3, 4],
        "happy": [0, 1, 2, 3],
    }


@pytest.mark.cold
def test_everyday_words_follow_the_mood_tag_and_else_the_sound(home):
    calm, driving = {"h2a": 0.8, "tempo": 0}, {"h2a": 0.2, "tempo": 150}
    moods = [song(mood="Aggressive; Not relaxed", **calm), song(mood="Peaceful, Joyful", **driving)]
    stock(home, [song(**calm), song(**driving), *moods, song(genre="Disco")])
    assert having(home, words=["relaxing"]) == [0, 3]
    assert having(home, words=["Energetic"]) == [1, 2]
    assert (having(home, words=["happy"]), having(home, words=["party"])) == ([3], [4])
    assert {"word": "relaxing", "tracks": 2} in records("words")
    assert not {"not relaxed", "sad"} & {line["word"] for line in records("words")}
    for typed, hint in (("relaxng", "relaxing"), ("workout", "energetic"), ("disko", "Disco")):
        assert f"Try: {hint}" in run("shuffle", "--word", typed, "--list", status=1).stderr


def test_a_tempo_needs_a_clear_pulse_or_a_tag(home):
    unclear = [song(tempo=170, h2a=0.62), song(tempo=170, seconds=0.1), song(tempo=170, bpm="85")]
    stock(home, [song(tempo=170), song(tempo=0, h2a=0.7, bpm="164,5"), song(bpm="0"), *unclear])
    assert having(home, tempo=parse_tempo("160-175")) == [0, 1]
    assert having(home, tempo=parse_tempo("120")) == [2]


@pytest.mark.parametrize("suffix", ["mp3", "flac", "m4a", "opus"])
def test_mood_and_bpm_tags_are_read(home, suffix):
    import mediafile

    storage = (mediafile.MP3StorageStyle("TMOO"), mediafile.StorageStyle("MOOD"))
    mood = mediafile.MediaField(*storage, mediafile.MP4StorageStyle("----:com.apple.iTunes:MOOD"))
    tagged = type("Tagged", (mediafile.MediaFile,), {"mood": mood})
    file = tagged(write_song(home.music / f"song.{suffix}", seconds=2))
    file.mood, file.bpm = "Wistful", 93
    file.save()
    scan(home, jobs=1)
    assert having(home, words=["wistful"], tempo=(93, 93)) == [0]


def test_a_given_name_outlasts_rebuilds_and_all_of_its_tracks(home):
    jazz = members(stock(home, SONGS), "Jazz")
    assert records("regions", "jazz", "--rename", " Sunday  morning")[0]["name"] == "Sunday morning"
    assert members(update_wheel(home, rebuild=True), "Sunday morning") == jazz
    wheel_file(home).unlink()
    assert members(update_wheel(home), "Sunday morning") == jazz
    for gone in range(40, 201, 40):
        wheel = stock(home, [None] * gone + SONGS[gone:] + SONGS[:gone])
    assert members(wheel, "Sunday morning") == {200 + track for track in jazz}
    assert records("regions", "Sunday", "--rename", "")[0]["name"] == "Jazz"


@pytest.mark.parametrize("name", ["a > b", "rock", "···", "x" * 61])
def test_a_name_that_could_not_be_found_again_is_refused(home, name):
    stock(home, SONGS)
    assert "name" in run("regions", "Jazz", "--rename", name, status=1).stderr
    assert load_wheel(home).find_region("Jazz").name == "Jazz"


def test_a_sync_brings_homes_names_and_keeps_the_players_own(home, tmp_path):
    for number in range(48):
        write_song(home.music / f"{number}.flac", number % 3, seed=number, seconds=3)
    scan(home, jobs=1)
    card = Home(tmp_path / "card")
    rename_region(home, load_wheel(home).regions()[0].name, "Kitchen")
    sync_card(home, card.path, Asked(tracks=24))
    assert members(load_wheel(card), "Kitchen") <= members(load_wheel(home), "Kitchen")
    other = next(region for region in load_wheel(card).regions() if region.name != "Kitchen")
    rename_region(card, other.name, "Car")
    rename_region(home, "Kitchen", "Garden")
    sync_card(home, card.path, Asked(tracks=36))
    names = {region.name for region in load_wheel(card).walk()}
    assert {"Car", "Garden"} <= names and "Kitchen" not in names


def guessed(home, guesses):
    """The tracks that have a word, where the network gives each these guesses, strongest first."""
    space, known = load_space(home), sorted({word for each in guesses for word in each})
    codes = [[*map(known.index, each), *[-1] * (len(known) - len(each))] for each in guesses]
    model, tags = space.model | {"words": np.array(known)}, np.array(codes, np.int16)
    space = replace(space, model=model, tracks=space.tracks | {"tags": tags})
    words = describing_words(load_listing(home), space, None)
    return lambda word: np.flatnonzero(words.tracks_with(lambda w: w.lower() == word)).tolist()


def test_a_broad_style_holds_the_tracks_that_are_tagged_with_a_part_of_it(home):
    tags = ["", "Alternative Rock", "Post-Rock", "Rocksteady", "Baroque", "Klassik", "Folk Metal"]
    stock(home, [song(genre=tag) for tag in tags])
    with_word = guessed(home, [["rock", "metal"]] * len(tags))
    assert with_word("rock") == [0, 1, 2]
    assert with_word("metal") == [0, 6]
    assert with_word("classical") == with_word("instrumental") == [4, 5]


def test_a_weaker_guess_of_style_gives_way_to_classical(home):
    stock(home, [song(), song(), song(), song(genre="Rock")])
    orchestra = ["classical", "jazz", "opera", "piano", "metal"]
    with_word = guessed(home, [orchestra, ["jazz", "classical"], ["opera", "jazz"], orchestra])
    assert (with_word("jazz"), with_word("metal")) == ([1], [3])
    assert (with_word("opera"), with_word("piano")) == ([0, 2], [0, 3])


def test_the_name_of_a_region_that_is_gone_can_be_given_again(home):
    stock(home, SONGS)
    rename_region(home, "Jazz", "Kitchen")
    folk = members(stock(home, [None if n % 4 == 1 else s for n, s in enumerate(SONGS)]), "Folk")
    assert members(rename_region(home, "Folk", "Kitchen"), "Kitchen") == folk


@pytest.mark.parametrize(("weight", "is_named"), [(0.9, False), (1, True)])
def test_only_a_tag_calls_a_part_of_a_classical_library_jazz(weight, is_named):
    codes = np.array([[0, 1, 2]] * 5 + [[0, 3, -1]] * 5)
    words = Words(["Classical", "jazz", "harpsichord", "piano"], codes, [1, weight, 0.75, 0.75])
    cuts = np.array([0, *[NO_CUT] * 4] * 2, np.int8)
    ((first, second),) = name_regions(np.arange(10), cuts, words, None, np.full(10, -1))
    assert ("jazz" in first, "harpsichord" in first, second) == (is_named, True, "piano")
