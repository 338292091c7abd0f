from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.refresh.run import sync_card


def sync(home, card, *, adopt=False, dry_run=False, **asked):
    return sync_card(home, card.path, Asked(**asked), adopt=adopt, dry_run=dry_run)


def counts(report):
    return len(report.added), len(report.removed), report.kept


def tracks(home):
    with Library(home) as library:
        return {track.id: track for track in library.present()}


def listen(player, ids, *kinds):
    with History(player, write=True) as history, history.transaction():
        for track in ids:
            for kind in kinds:
                history.record(track, kind)


def events(home):
    with History(home) as history:
        return sorted((e.run, e.sequence, e.track, e.kind) for e in history.events())


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    files = (path for path in files if not path.name.endswith(("-wal", "-shm")))  # still open
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def assert_playable(player):
    """Every track on the wheel is in the library and has sound."""
    ids = load_wheel(player).ids.tolist()
    with Library(player) as library:
        listed = list(library.tracks(ids))
    assert len(listed) == len(ids) > 0
    for track in listed:
        with open_stream(track.path) as stream:
            assert len(stream.read())


def assert_consistent(player):
    """Nothing is left over, and a scan finds nothing to do."""
    assert_playable(player)
    before, wheel = tracks(player), load_wheel(player).ids.tolist()
    files = {p for p in player.music.rglob("*") if p.is_file() and p.suffix != ".jpg"}
    assert files == {track.path for track in before.values()}
    assert not list(player.path.rglob(".tonewheel-*"))
    report = scan(player, jobs=1)
    assert (report.analysed, report.missing, report.failures) == (0, 0, [])
    assert {id: t.path for id, t in tracks(player).items()} == {
        i: t.path for i, t in before.items()
    }
    assert load_wheel(player).ids.tolist() == wheel
    assert sorted(wheel) == sorted(before)
