from dataclasses import dataclass, field

import pytest

from tests.support.playlists import read_m3u
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Tags, Track
from tonewheel.device.library.playlist import write_m3u
from tonewheel.device.settings import read_settings
from tonewheel.device.tools.evaluate import read_table

TABLE = 'path,genre\n"é, 1.mp3",rock\n2.mp3,\n'


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        "My labels;;\n\n Genre ;Note;PATH\nrock;x;é, 1.mp3\n;;\n;;2.mp3".encode("cp1252"),
        "path\tgenre\r\né, 1.mp3\trock\r\n2.mp3\r\n".encode("utf-16"),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved)
    assert read_table(tmp_path / "a.csv", ["path", "genre"], ["artist"]) == [
        {"path": "é, 1.mp3", "genre": "rock", "artist": ""},
        {"path": "2.mp3", "genre": "", "artist": ""},
    ]


def test_a_table_without_its_columns_names_them(tmp_path):
    (tmp_path / "a.csv").write_text("file,style\n")
    with pytest.raises(TonewheelError, match="columns path, genre"):
        read_table(tmp_path / "a.csv", ["path", "genre"])


def test_a_playlist_keeps_odd_names_and_tags_as_text(tmp_path):
    paths = [tmp_path / name for name in ("#1.mp3", "é/a b.mp3", "http:x.mp3", "a\nb.mp3")]
    tracks = [Track(0, path, 0, None, 9, 0, False, Tags(title="a\n/etc")) for path in paths]
    assert write_m3u(tmp_path / "a.m3u", tracks) == tracks[3:]
    assert read_m3u(tmp_path / "a.m3u") == paths[:3]
    assert str(tmp_path) not in (tmp_path / "a.m3u").read_text()


def test_a_playlist_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "a.mp3").write_text("music")
    with pytest.raises(TonewheelError, match="no playlist"):
        write_m3u(tmp_path / "a.mp3", [])
    assert (tmp_path / "a.mp3").read_text() == "music"


def test_a_playlist_from_windows(tmp_path):
    text = "#EXTM3U\r\n\r\nBjörk\\1.mp3\r\nfile:///music/a%20b.mp3\r\n"
    (tmp_path / "a.m3u").write_bytes(text.encode("cp1252"))
    assert list(map(str, read_m3u(tmp_path / "a.m3u"))) == [
        f"{tmp_path}/Björk/1.mp3",
        "/music/a b.mp3",
    ]


@dataclass(frozen=True)
class Example:
    volume: float = 0.5
    folders: tuple[str, ...] = ()
    names: dict[str, str] = field(default_factory=dict)


def settings_from(home, text):
    home.path.mkdir()
    home.settings_file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return read_settings(home, "play", Example)


def test_settings_as_notepad_saves_them(home):
    assert settings_from(home, '[play]\nvolume = 1\nfolders = "a"\n') == Example(1.0, ("a",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[play]\nvolum = 1", "'volum'. Did you mean 'volume'"),
        ("[Player]", "'Player'. Did you mean 'play'"),
        ("volume = 1", "must stand under"),
        ("[play]\nvolume = true", "'volume' must be a number"),
        ("[play.names]\nfirst = 3", "'first' must be text in quotes, not 3"),
        ("[play]\nnames = 3", "'names' must be a table"),
        ("[play]\nvolume = 0,5", "line 2"),
    ],
)
def test_a_faulty_setting_is_named(home, text, message):
    with pytest.raises(TonewheelError, match=message):
        settings_from(home, text)
