import errno
import itertools
import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from tests.refresh.helpers import (
    assert_consistent,
    assert_playable,
    counts,
    events,
    listen,
    sync,
    tracks,
)
from tests.support.audio import set_tags
from tonewheel.device.errors import TonewheelError
from tonewheel.device.scan.run import scan
from tonewheel.sync.refresh.plan import commit_plan

_WRITERS = ("copies.py", "receive.py", "files.py", "players.py")


def sync_until(line, home, card):
    """Die with no clean-up at that line of the code that writes. Returns how many were run."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        assert os.waitpid(child, 0)[1] == 0
        with open(reading) as pipe:
            return int(pipe.read() or line)
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        if (lines := lines + 1) == line:
            os._exit(0)
        return count

    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.endswith(_WRITERS) else None)
    try:
        sync(home, card)
        os.write(writing, str(lines).encode())
        os._exit(0)
    finally:
        os._exit(1)


def small_card(monkeypatch, card, capacity):
    """A disk of this many bytes, taken by the music and by databases that keep growing."""
    real, asked = shutil.disk_usage, itertools.count()

    def usage(path):
        files = filter(Path.is_file, card.music.rglob("*"))
        used = sum(file.stat().st_size for file in files) + 20_000 * next(asked)
        return real(path)._replace(total=capacity, used=used, free=capacity - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_moment_loses_nothing(stocked, card, tmp_path, monkeypatch):
    monkeypatch.setattr("tonewheel.device.delivery.receive._BATCH_FILES", 2)
    sync(stocked, card, tracks=6)
    *skipped, retagged = tracks(card)
    listen(card, skipped, "skipped")
    set_tags(tracks(stocked)[retagged].path, title="Retagged")
    scan(stocked, jobs=1)
    heard = events(card)
    states = {stocked.kept: "kept", stocked.backups: "backups", stocked.derived: "derived"}
    states[card.path] = "player"
    for folder, name in states.items():
        shutil.copytree(folder, tmp_path / name)
    lines = sync_until(-1, stocked, card)
    expected = tracks(card).keys()

    for attempt, line in enumerate(random.Random(0).sample(range(1, lines), 8)):
        for folder, name in states.items():
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / name, folder)
        sync_until(line, stocked, card)
        assert_playable(card)
        if attempt % 2:
            assert scan(card, jobs=1).analysed == 0
        assert sync(stocked, card).problems == []
        assert tracks(card).keys() == expected
        assert events(stocked) == events(card) == heard
        assert_consistent(card)


def test_a_full_card_makes_room_as_it_goes(stocked, card, monkeypatch):
    small_card(monkeypatch, card, 7_500_000)
    held = len(sync(stocked, card).added)
    assert 4 < held < 12
    # Something else takes nearly all that was to stay spare, after the sync has planned.
    listen(card, tracks(card), "skipped")
    copy, seen = shutil.copyfile, []

    def watched(source, destination):
        assert_playable(card)
        seen.append(shutil.disk_usage(card.path).free)
        return copy(source, destination)

    def plan_then_shrink(*arguments):
        commit_plan(*arguments)
        small_card(monkeypatch, card, 3_400_000)

    monkeypatch.setattr("tonewheel.sync.refresh.run.commit_plan", plan_then_shrink)
    monkeypatch.setattr(shutil, "copyfile", watched)
    report = sync(stocked, card)
    assert (len(report.removed), report.problems) == (held, [])
    assert min(seen) > 1_400_000
    assert_consistent(card)


@pytest.mark.parametrize("fault", ["full", "gone"])
def test_a_card_that_fills_or_is_pulled(stocked, card, tmp_path, monkeypatch, fault):
    sync(stocked, card, tracks=6)
    listen(card, tracks(card), "skipped")
    copy, copies = shutil.copyfile, []

    def failing(source, destination):
        copies.append(copy(source, destination))
        if len(copies) == 3 and fault == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if len(copies) == 3:
            card.path.rename(tmp_path / "pulled")
            card.path.mkdir()

    with monkeypatch.context() as broken:
        broken.setattr(shutil, "copyfile", failing)
        with pytest.raises(TonewheelError, match=fault):
            sync(stocked, card)
    if fault == "gone":
        (tmp_path / "pulled").replace(card.path)  # fails if anything was written in its place
    assert_playable(card)
    assert events(stocked) == events(card)
    assert counts(sync(stocked, card)) == (6, 6, 0)
    assert_consistent(card)
