"""A preview takes comments from the library, and must still say what writing would do."""

import pytest

from tests.support.audio import write_song
from tonewheel.device.scan.run import scan
from tonewheel.device.tools.tagging import comments
from tonewheel.device.tools.tagging.run import tag


@pytest.fixture
def opened(monkeypatch):
    names, real = [], comments.mutagen.File
    monkeypatch.setattr(
        comments.mutagen, "File", lambda path, *rest: names.append(path.name) or real(path, *rest)
    )
    return names


def comment(path, text):
    comments.CommentTag(path).save(text, path)


def test_a_preview_opens_only_the_files_that_changed_since_the_scan(home, opened):
    for number, suffix in enumerate(("mp3", "flac", "ogg", "m4a", "wav")):
        comment(write_song(home.music / f"a.{suffix}", number, seconds=1), f"Née {suffix}")
    changed = write_song(home.music / "b.flac", seconds=1)
    (home.music / "other.cue").write_text("TRACK 1\nINDEX 01 0:0:0")
    scan(home, jobs=1, derive=False)
    comment(changed, "later")
    opened.clear()
    preview = list(tag(home))
    assert opened == ["b.flac"]
    assert [change.before for change in preview][-2:] == ["Née wav", "later"]
    assert list(tag(home, write=True)) == preview
    assert list(tag(home)) == []
