"""Tags, sheets and formats as other programs write them."""

import os
import struct
import subprocess
from pathlib import PurePath

import mutagen
import numpy as np
import pytest
from mutagen import apev2, flac, id3, mp4

from tests.support import needs
from tests.support.audio import write_audio, write_song
from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.code_pages import reading_of
from tonewheel.device.library.cue import read_cue
from tonewheel.device.library.tags import make_tags
from tonewheel.device.scan.intake import read_contents
from tonewheel.device.scan.run import scan

MBID, OTHER = "87c5dedd-371d-4a53-9f7f-80522fb7f3cb", "0b6a2a5e-371d-4a53-9f7f-80522fb7f3cb"


def read(path, *sheets):
    listings = [read_cue(path.with_name(sheet)) for sheet in sheets]
    return read_contents(path.parent, os.fsencode(path.name), listings)


def tagged(path, *frames, **comments):
    write_audio(path, np.zeros(8000), 8000)
    if frames:
        tags = id3.ID3()
        for frame in frames:
            tags.add(frame)
        tags.save(path)
    else:
        file = mutagen.File(path)
        file.update(comments)
        file.save()
    return path


def tags_of(path, *frames, **comments):
    return read(tagged(path, *frames, **comments)).tracks[0].tags


def ffmpeg(*arguments):
    subprocess.run([needs.program("ffmpeg"), "-v", "error", *map(str, arguments)], check=True)


def txxx(name, text):
    return id3.TXXX(desc=name, text=[text], encoding=3)


@pytest.mark.parametrize(
    ("frame", "name", "value"),
    [
        *((id3.POPM(email="a", rating=n), "stars", s) for s, n in enumerate((0, 1, 64, 128, 196))),
        *((id3.POPM(email="a", rating=51 * stars), "stars", stars) for stars in range(1, 6)),
        (id3.POPM(email="a", rating=0, count=7), "plays", 7),
        (id3.PCNT(count=9), "plays", 9),
        (txxx("FMPS_Rating", "0.8"), "stars", 4),
        (txxx("FMPS_Playcount", "12.000000"), "plays", 12),
        (id3.UFID(owner="http://musicbrainz.org", data=MBID.encode()), "track_mbid", MBID),
        (txxx("MusicBrainz Release Track Id", MBID), "track_mbid", ""),
        (id3.TDOR(text=["0000"]), "year", 2015),
        (id3.TDOR(text=["1971"]), "year", 1971),
        (txxx("originalyear", "1971"), "year", 1971),
        (id3.RVA2(desc="track", channel=1, gain=-3, peak=0.5), "number", 0),
        (id3.TCMP(text=["1"]), "compilation", True),
    ],
)
def test_id3_frames(tmp_path, frame, name, value):
    assert getattr(tags_of(tmp_path / "a.mp3", frame, id3.TDRC(text=["2015"])), name) == value


@pytest.mark.parametrize(
    ("key", "text", "name", "value"),
    [
        *(
            ("RATING", t, "stars", s)
            for t, s in {"1": 1, "1.0": 5, "4": 4, "60": 3, "0": 0}.items()
        ),
        ("RATING:someone@example.org", "0.2", "stars", 1),
        ("FMPS_RATING", "1", "stars", 5),
        ("PLAY_COUNT", "3", "plays", 3),
        *((key, "1971-02-03", "year", 1971) for key in ("ORIGINAL YEAR", "ORIGYEAR", "TORY")),
        ("ORIGINALDATE", "0000-00-00", "year", 2015),
        ("R128_ALBUM_GAIN", "-512", "album_gain_db", 3),
    ],
)
def test_vorbis_comments(tmp_path, key, text, name, value):
    assert getattr(tags_of(tmp_path / "a.flac", date="2015", **{key: text}), name) == value


def test_mp4_atoms(tmp_path):
    own = {"ORIGINAL YEAR": b"1971", "MusicBrainz Track Id": MBID.encode(), "FMPS_Playcount": b"4"}
    atoms = {f"----:com.apple.iTunes:{key}": [mp4.MP4FreeForm(text)] for key, text in own.items()}
    tags = tags_of(tmp_path / "a.m4a", **atoms, rate=["80"], cpil=True, rtng=[1], trkn=[(3, 9)])
    assert (tags.year, tags.track_mbid, tags.plays) == (1971, MBID, 4)
    assert (tags.stars, tags.compilation, tags.number) == (4, True, 3)


def test_an_mp3_with_only_an_ape_tag(tmp_path):
    tag = apev2.APEv2()
    tag.update({"Title": "Ebb", "Artist": ["A", "B"], "Track": "4"})
    tag.save(path := tagged(tmp_path / "a.mp3", id3.TBPM(text=["90"])))
    tags = read(path).tracks[0].tags
    assert (tags.title, tags.artists, tags.number, tags.bpm) == ("Ebb", "A; B", 4, 90)


@pytest.mark.parametrize(
    ("raw", "artists"),
    [
        ({"artist": "A & B"}, ""),
        ({"artist": "A (feat. B)"}, "A; B"),
        ({"artist": "A & B", "artists": "A; B"}, "A; B"),
        ({"artist": "AC/DC & B", "artists": "AC/DC/B"}, "AC/DC; B"),
        ({"artist": "AC/DC", "artists": "AC/DC"}, "AC/DC"),
        ({"artist": "A/B", "artist_mbid": f"{MBID}/{OTHER}"}, "A; B"),
    ],
)
def test_the_tags_tell_who_is_credited(raw, artists):
    assert make_tags(raw, PurePath("a.mp3")).artists == artists


OLD_NAMES = [
    ("Тихий вечер", "Кино", "cp1251"),
    ("静かな夜", "宇多田ヒカル", "cp932"),
    ("ありがとう", "スピッツ", "cp932"),
    ("좋은 날", "아이유", "cp949"),
    ("Příliš žluťoučký", "Dvořák", "cp1250"),
    ("Naïve – Don’t", "Tiësto", "cp1252"),
    ("Ágætis byrjun", "Sigur Rós", "cp1252"),
    ("Jóga", "Björk", "utf-8"),
    ("Rock’n’Roll", "Owls", "cp1252"),
    ("Così è", "Lunedì", "cp1252"),
    ("Её", "Агата Кристи", "cp1251"),
    ("Группа крови", "Кино", "cp866"),
]


def old_frames(title, artist, code_page):
    texts = {id3.TIT2: title, id3.TPE1: artist}
    return [
        kind(encoding=0, text=[t.encode(code_page).decode("latin-1")]) for kind, t in texts.items()
    ]


@pytest.mark.parametrize(("title", "artist", "code_page"), OLD_NAMES)
def test_old_code_pages_in_tags_and_sheets(tmp_path, title, artist, code_page):
    tags = tags_of(tmp_path / "a.mp3", *old_frames(title, artist, code_page))
    assert (tags.title, tags.artist) == (title, artist)
    sheet = f'REM DISCNUMBER 2\r\nPERFORMER "{artist}"\r\nFILE "b.wav" WAVE\r\n'
    for number in (1, 2):
        sheet += f'TRACK 0{number} AUDIO\r\n TITLE "{title}"\r\n INDEX 01 00:00:{number}0\r\n'
    (tmp_path / "b.cue").write_bytes(sheet.encode(code_page))
    tracks = read(tagged(tmp_path / "b.flac"), "b.cue").tracks
    assert [(t.tags.title, t.tags.artist, t.tags.disc) for t in tracks] == [(title, artist, 2)] * 2


@pytest.mark.parametrize(
    ("text", "code_page"),
    [
        *(("Ñú\nÑu", "cp1252"), ("¿É\nx", "cp1252"), ("A£B", "cp1252"), ("Я\nБи-2", "cp1251")),
        *(("Ты\nU2", "cp1251"), ("Země", "cp1250"), ("Čechomor\nProměny", "cp1250")),
    ],
)
def test_a_few_letters_are_read_right_or_doubted(text, code_page):
    reading = reading_of(data := text.encode(code_page))
    assert reading.text(data) == text or reading.problem


@pytest.mark.parametrize("text", ["Rødhavn", "Trentemøller", "Rock’n’Roll", "I’d’ve"])
@pytest.mark.parametrize("setting", ["cp932", "cp1251", "gb18030"])
def test_a_setting_for_another_alphabet_leaves_western_names(text, setting):
    assert reading_of(data := text.encode("cp1252"), setting).text(data) == text


def test_utf_8_is_read_when_cut_off_or_beside_an_older_name(tmp_path):
    frames = old_frames("Тихий вечер", "Кино", "utf-8")
    frames[0].text = [frames[0].text[0][:-1]]  # as ID3v1's 30 bytes do
    tags = tags_of(tmp_path / "a.mp3", *frames)
    assert (tags.title, tags.artist) == ("Тихий вече", "Кино")
    frames = old_frames("Jóga", "", "cp1252")[0], old_frames("", "Björk", "utf-8")[1]
    tags = tags_of(tmp_path / "b.mp3", *frames)
    assert (tags.title, tags.artist) == ("Jóga", "Björk")


def test_a_doubtful_code_page_is_named_and_one_setting_settles_it(home):
    for name, frames in (("a", ("Бахрейн", "", "cp1251")), ("b", ("Björk", "", "cp1252"))):
        path = write_song(home.music / f"{name}.mp3", ord(name), seconds=2)
        tags = id3.ID3()
        tags.add(old_frames(*frames)[0])
        tags.save(path)
    (problem,) = scan(home, jobs=1).problems()
    assert "a.mp3" in problem and "code_page" in problem
    home.settings_file.write_text('[library]\ncode_page = "windows-1251"')
    report = scan(home, jobs=1)
    assert (report.failures, report.analysed) == ([], 0)
    with Library(home) as library:
        assert {track.tags.title for track in library.present()} == {"Бахрейн", "Björk"}
    home.settings_file.write_text('[library]\ncode_page = "russian"')
    with pytest.raises(TonewheelError, match="'code_page' must be"):
        scan(home, jobs=1)


def test_a_flac_with_only_its_cuesheet_block(tmp_path):
    file = flac.FLAC(path := write_audio(tmp_path / "a.flac", np.zeros(3 * 44_100), 44_100))
    block = bytes(128 + 8) + b"\x80" + bytes(258) + b"\x03"
    for number, offset, indexes in ((1, 0, [(0, 1)]), (2, 44_100, [(0, 0), (22_344, 1)])):
        block += struct.pack(">QB12xB13xB", offset, number, 0, len(indexes))
        block += b"".join(struct.pack(">QB3x", *index) for index in indexes)
    file.metadata_blocks.append(flac.CueSheet(block + struct.pack(">QB27x", 3 * 44_100, 170)))
    file.update({"album": "Tides", "CUE_TRACK02_TITLE": "Ebb"})
    file.save()
    found = [(round(t.start * 44_100), t.tags.title, t.tags.album) for t in read(path).tracks]
    assert found == [(0, "Track 1", "Tides"), (44_100 + 22_344, "Ebb", "Tides")]


@pytest.mark.parametrize(
    "form",
    ["wav", "wma", "wv", "tta", "mp4", "spx", "mka", "caf", "ac3", "aac", "wav -ar 8000 -c gsm_ms"],
)
def test_what_ffmpeg_writes_plays_and_keeps_its_identity_when_retagged(tmp_path, form):
    suffix, *options = form.split()
    tones = np.sin(2 * np.pi * np.repeat([400, 900], 96_000) * np.arange(192_000) / 48_000) / 2
    source, path = write_audio(tmp_path / "in.flac", tones, 48_000), tmp_path / f"a.{suffix}"
    ffmpeg("-i", source, "-metadata", "title=Té", "-metadata", "track=3/9", *options, path)
    (track,) = read(path).tracks
    assert track.seconds == pytest.approx(4, abs=0.2)
    if suffix not in ("ac3", "aac"):
        assert (track.tags.title, track.tags.number) == ("Té", 3)
    with open_stream(path, rate=8000) as stream:
        stream.seek(2.5)
        assert abs(np.fft.rfft(stream.read()[:, 0], 8000)).argmax() == pytest.approx(900, abs=10)
    if suffix in ("wma", "wv", "tta"):
        before, file = inspect(path).audio_hash(), mutagen.File(path)
        file = apev2.APEv2(path) if suffix == "tta" else file
        file["Lyrics"] = "la " * 3000
        file.save()
        assert inspect(path).audio_hash() == before


def test_a_video_is_named_and_is_no_track(home):
    song = write_song(home.music / "a.flac", seconds=2)
    ffmpeg("-f", "lavfi", "-i", "testsrc=d=2:s=64x64", "-i", song, home.music / "film.mp4")
    ffmpeg("-i", song, home.music / "song.wma")
    report = scan(home, jobs=1)
    assert report.tracks == 2
    assert [(f.path.name, f.reason) for f in report.failures] == [
        ("film.mp4", "the file is a video")
    ]
