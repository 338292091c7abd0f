"""Keep the artist knowledge in step with the stored pages."""

import zlib

from tonewheel.device.home import Home
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.artists import (
    ArtistSettings,
    artist_settings,
    load_share,
    save_share,
    share_file,
)
from tonewheel.sync.artists.knowledge import (
    Knowledge,
    knowledge_file,
    load_knowledge,
    save_knowledge,
)
from tonewheel.sync.artists.pages import PageIndex, update_index
from tonewheel.sync.artists.store import PageStore, list_subjects


def update_knowledge(home: Home, progress: Progress = no_progress) -> Knowledge | None:
    """Updates the wheel too. Cheap if nothing has changed, and None if nothing is stored."""
    if not is_current(home):
        with home.lock("artists", wait=True), PageStore(home) as store:
            # Asked again: whoever held the lock may have done the work.
            if not is_current(home):
                _rebuild(home, store, artist_settings(home), progress)
                _refresh_wheel(home, progress)
    return load_knowledge(home)


def is_current(home: Home) -> bool:
    with PageStore(home) as store:
        if not store.path.exists():
            return True
        revision = _revision(store, artist_settings(home))
    knowledge, share = load_knowledge(home), load_share(home)
    if knowledge is None or share is None:
        return False
    return (
        knowledge.share.revision == share.revision == revision
        and (home.path / PageIndex.FILE).exists()
    )


def _refresh_wheel(home: Home, progress: Progress) -> None:
    from tonewheel.device.derived import update_derived
    from tonewheel.device.wheel.model import wheel_file

    if wheel_file(home).exists():
        update_derived(home, progress)


def _revision(store: PageStore, settings: ArtistSettings) -> int:
    return store.revision ^ zlib.crc32(f"{settings.weighting} {settings.dictionary}".encode())


def _rebuild(home: Home, store: PageStore, settings: ArtistSettings, progress: Progress) -> None:
    # Taken first: a page that arrives meanwhile then leaves the result marked as stale.
    revision = _revision(store, settings)
    if not (subjects := list_subjects(store)):
        knowledge_file(home).unlink(missing_ok=True)
        share_file(home).unlink(missing_ok=True)
        return
    from tonewheel.sync.artists.compute import compute

    update_index(home, store, progress)
    share, arrays, facts = compute(store, subjects, settings, revision, progress)
    save_knowledge(home, share, arrays, facts)
    save_share(home, share)
