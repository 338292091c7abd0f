"""Keep the artist knowledge in step with the stored pages."""

import zlib
from importlib import import_module

from tonewheel.device.home import Home
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity import artists
from tonewheel.sync.artists.knowledge import Knowledge, knowledge_file, load_knowledge
from tonewheel.sync.artists.pages import PageIndex, update_index
from tonewheel.sync.artists.store import PageStore, list_subjects
from tonewheel.sync.artists.titles import match_by_titles

_METHOD = 3
"""Rises when the same pages give other knowledge, so that what is stored counts as stale."""


def update_knowledge(home: Home, progress: Progress = no_progress) -> Knowledge | None:
    """Rebuild the knowledge and the wheel if stale. Returns None if no pages are stored."""
    if not is_current(home):
        with home.lock("artists", wait=True), PageStore(home) as store:
            # Checked again, since whoever held the lock may have done the work.
            if not is_current(home):
                _rebuild(home, store, progress)
    if (share := artists.load_share(home)) and (share.matches < 0).any():
        with home.lock("artists", wait=True):
            if match_by_titles(home):
                _update_wheel(home, progress)
    return load_knowledge(home)


def restore_share(home: Home, progress: Progress = no_progress) -> None:
    """Rebuild the players' share if it was lost, since a sync would then take theirs away too."""
    with PageStore(home) as store:
        is_lost = store.path.exists() and not artists.load_share(home) and list_subjects(store)
    if is_lost:
        update_knowledge(home, progress)


def is_current(home: Home) -> bool:
    with PageStore(home) as store:
        if not store.path.exists():
            return True
        revision = _revision(store, artists.artist_settings(home))
    knowledge, share = load_knowledge(home), artists.load_share(home)
    if knowledge is None or share is None:
        return False
    return (
        knowledge.share.revision == share.revision == revision
        and (home.path / PageIndex.FILE).exists()
    )


def _revision(store: PageStore, settings: artists.ArtistSettings) -> int:
    method = f"{_METHOD} {settings.weighting} {settings.dictionary}"
    return store.revision ^ zlib.crc32(method.encode())


def _rebuild(home: Home, store: PageStore, progress: Progress) -> None:
    import_module("sklearn")  # without [home] this fails, before memory is spent on scipy
    settings = artists.artist_settings(home)
    # Read first, so that a page that arrives meanwhile leaves the result stale.
    revision = _revision(store, settings)
    if subjects := list_subjects(store):
        from tonewheel.sync.artists.compute import build_knowledge

        update_index(home, store, progress)
        build_knowledge(store, subjects, settings, revision, progress)
        match_by_titles(home)
    else:
        knowledge_file(home).unlink(missing_ok=True)
        artists.share_file(home).unlink(missing_ok=True)
    _update_wheel(home, progress)


def _update_wheel(home: Home, progress: Progress) -> None:
    from tonewheel.device.derived import update_derived
    from tonewheel.device.wheel.model import wheel_file

    if wheel_file(home).exists():
        update_derived(home, progress)
