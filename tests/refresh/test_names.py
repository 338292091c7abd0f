import os
import unicodedata

import numpy as np
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.refresh.helpers import assert_consistent, counts, listen, sync, tracks
from tests.support.audio import write_song
from tonewheel.device.delivery.copies import PathAllocator
from tonewheel.device.history.log import History
from tonewheel.device.scan.run import scan

ODD_NAMES = [
    "Live: 1?.flac",
    "Live_ 1_.flac",
    "R.E.M./a.flac",
    "R.E.M./A.flac",
    "r.e.m./a.FLAC",
    "caf\u00e9.flac",
    "cafe\u0301.flac",
    "-dash\nline.flac",
    os.fsdecode(b"\xff\xfe.flac"),
    "\u00e9" * 124 + "x.flac",
    "aux.flac",
    ".?hidden.flac",
    ".tonewheel-incoming/x.flac",
]


def assert_fit_for_fat(paths, root):
    parts = [part for path in paths for part in path.relative_to(root).parts]
    for part in parts:
        assert not set(part) & set('"*/:<>?\\|') and min(part) >= " "
        assert part[-1] not in ". " and not part.startswith("._")
        assert len(part.encode()) <= 255
    spellings = {above for path in paths for above in (path, *path.parents)}
    keys = {unicodedata.normalize("NFD", str(path)).casefold() for path in spellings}
    assert len(keys) == len(spellings)


@given(
    st.lists(
        st.text("aA./\\:\0é\u0301 _ß\udcff(2)", max_size=8) | st.text(max_size=300), max_size=12
    )
)
def test_any_names_become_safe_and_distinct(tmp_path_factory, wanted):
    root = tmp_path_factory.getbasetemp() / "absent"
    names = PathAllocator(root)
    paths = [names.claim(name) for name in wanted]
    assert_fit_for_fat(paths, root)
    assert len(set(paths)) == len(paths)
    assert not set(paths) & {above for path in paths for above in path.parents}


def test_a_link_does_not_lead_out(tmp_path):
    (tmp_path / "music").mkdir()
    (tmp_path / "music" / "out").symlink_to(tmp_path)
    path = PathAllocator(tmp_path / "music").claim("out/song.mp3")
    assert path.resolve().is_relative_to(tmp_path / "music")


def test_odd_names_and_identical_files_are_synced(home, card):
    for seed, name in enumerate(ODD_NAMES):
        song = write_song(home.path / "song.flac", seed % 6, seed, seconds=2)
        (home.music / name).parent.mkdir(parents=True, exist_ok=True)
        (home.music / name).write_bytes(song.read_bytes())
    for name in ("same 1.flac", "same 2.flac"):
        (home.music / name).write_bytes(song.read_bytes())
    scan(home, jobs=1)
    assert counts(sync(home, card)) == (len(ODD_NAMES) + 2, 0, 0)
    assert_fit_for_fat([track.path for track in tracks(card).values()], card.music)
    for track in tracks(home).values():
        copy = tracks(card)[track.id].path
        assert copy.read_bytes() == track.path.read_bytes()
        os.utime(copy, (0, 0))
    assert_consistent(card)
    assert counts(sync(home, card))[:2] == (0, 0)


def test_a_cue_album_is_cut_sample_for_sample(home, card):
    album = write_song(home.music / "Band" / "Live.flac", seconds=9, rate=44_100)
    entries = enumerate([("In/Out", "00:00:00"), ("Two", "00:03:10"), ("End", "00:06:01")], start=1)
    lines = [f'TRACK {n} AUDIO\nTITLE "{title}"\nINDEX 01 {at}' for n, (title, at) in entries]
    album.with_suffix(".cue").write_text(
        'PERFORMER "Band"\nTITLE "Live"\nFILE "Live.flac" WAVE\n' + "\n".join(lines)
    )
    scan(home, jobs=1)
    sync(home, card)
    copies = sorted(tracks(card).values(), key=lambda track: track.path)
    assert [copy.path.name for copy in copies] == ["01 In_Out.flac", "02 Two.flac", "03 End.flac"]
    joined = np.concatenate([soundfile.read(copy.path, dtype="int16")[0] for copy in copies])
    assert (joined == soundfile.read(album, dtype="int16", always_2d=True)[0]).all()
    for copy in copies:
        os.utime(copy.path, (0, 0))
    assert_consistent(card)
    assert {i: t.tags for i, t in tracks(card).items()} == {
        i: t.tags for i, t in tracks(home).items()
    }
    listen(card, [copies[1].id], "ban")
    assert counts(sync(home, card)) == (0, 1, 2)


def test_a_ban_on_a_players_whole_file_keeps_its_parts_away(home, card):
    album = write_song(home.music / "Live.flac", seconds=6)
    scan(home, jobs=1)
    sync(home, card)
    (whole,) = tracks(card)
    listen(card, [whole], "ban")
    album.with_suffix(".cue").write_text("TRACK 1\nINDEX 01 0:0:0\nTRACK 2\nINDEX 01 0:3:0")
    scan(home, jobs=1)
    sync(home, card)
    assert len(tracks(home)) == 2
    assert not tracks(home).keys() & tracks(card).keys()
    with History(card) as history:
        assert history.banned() == {whole, *tracks(home)}
