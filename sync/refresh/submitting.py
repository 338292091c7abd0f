"""Submit finished listens to ListenBrainz during a sync, each of them once.

An event keeps its identity on every copy of a card, and a store records which ones have gone. That
record may lag, after a lost reply or in a restored home, so the server is also asked what it has.
"""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from tonewheel.device.errors import TonewheelError, describe_bug, explain
from tonewheel.device.history.exporting import listen_record
from tonewheel.device.history.log import Event, History, share_heard
from tonewheel.device.history.submissions import Listen, SubmissionStore
from tonewheel.device.home import Busy, Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.progress import Progress, batched, no_progress
from tonewheel.device.settings import read_settings
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.sync_settings import FetchSettings, ListenBrainzSettings, NoContact
from tonewheel.device.text import first_few
from tonewheel.sync.fetch.jobs import Clock, OutOfTime, RateLimiter, RequestLog
from tonewheel.sync.fetch.listenbrainz import Account, Rejected
from tonewheel.sync.fetch.transport import Address, FetchError

_BATCH = 500
"""Half of what ListenBrainz allows, so that a small server answers in time."""
_READ_AT_ONCE = 2000
_SECONDS = 120
_MOST_REJECTED = 10
"""In one sync. A server that rejects more is probably at fault itself."""
_EXAMPLES = 3


@dataclass
class SubmissionReport:
    submitted: int = 0
    problems: list[str] = field(default_factory=list)


def submit_listens(
    home: Home, progress: Progress = no_progress, clock: Clock = time
) -> SubmissionReport:
    """Submit what is due, if the settings have a token. No failure is raised."""
    report = SubmissionReport()
    try:
        settings = read_settings(home, "listenbrainz", ListenBrainzSettings)
        if settings.token.strip():
            with home.lock("submission"):
                _submit(home, settings, report, progress, clock)
        return report
    except Busy:
        return report  # what the other sync leaves, the next one takes
    except OutOfTime:
        cause = "the server asks for a pause, or there are too many for one sync."
    except FetchError as error:
        cause = f"{error}."
    except (TonewheelError, OSError) as error:
        cause = explain(error)
    except Exception as error:
        cause = describe_bug(error)
    report.problems.append(f"Listens for ListenBrainz wait for the next sync: {cause}")
    return report


@retry_after_damage
def _submit(
    home: Home,
    settings: ListenBrainzSettings,
    report: SubmissionReport,
    progress: Progress,
    clock: Clock,
) -> None:
    contact = read_settings(home, "fetch", FetchSettings).contact.strip()
    if not contact and f".{Address.of(settings.url).host}".endswith(".listenbrainz.org"):
        raise NoContact(home)
    with (
        SubmissionStore(home, write=True) as store,
        RequestLog(home, write=True) as log,
        closing(_due(home, store, report, clock.time())) as due,
    ):
        account = Account(settings, contact, RateLimiter(log, clock, _SECONDS))
        rejected: list[str] = []
        for batch in _batches(due):
            progress("Submitting listens", report.submitted, 0)
            store.begin(batch)
            for listen in _send(account, store, batch, report):
                store.begin([listen._replace(rejections=listen.rejections + 1)])
                rejected.append(listen.record["track_metadata"]["track_name"])
                if len(rejected) == _MOST_REJECTED:
                    raise FetchError(f"it rejects many, such as {_some(rejected)}")
        if rejected:
            raise FetchError(f"it rejects {_some(rejected)}")


def _batches(due: Iterable[Listen]) -> Iterator[list[Listen]]:
    """Those that were rejected before go last and alone, so that they hold up no others."""
    doubtful: list[Listen] = []
    batch: list[Listen] = []
    for listen in due:
        (doubtful if listen.rejections else batch).append(listen)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
    yield from ([listen] for listen in sorted(doubtful, key=lambda listen: listen.rejections))


def _send(
    account: Account, store: SubmissionStore, batch: Sequence[Listen], report: SubmissionReport
) -> Iterator[Listen]:
    """Yield the listens that the server rejects. One fails its whole batch, so that is halved."""
    try:
        account.submit([listen.record for listen in batch])
    except Rejected:
        if middle := len(batch) // 2:
            yield from _send(account, store, batch[:middle], report)
            yield from _send(account, store, batch[middle:], report)
        else:
            yield batch[0]
    else:
        store.finish(listen.id for listen in batch)
        report.submitted += len(batch)


def _due(
    home: Home, store: SubmissionStore, report: SubmissionReport, now: float
) -> Generator[Listen, None, None]:
    """Yield the listens to send, oldest first. One with no date yet, or a future one, waits."""
    begun, nameless = store.begun(), {}
    for event, track in _unsent(home, store, now):
        earlier = begun.get(event[:2])
        if earlier and not earlier.rejections:
            yield earlier
        elif track.tags.artist and track.tags.title:
            yield Listen(
                event[:2], listen_record(event, track), earlier.rejections if earlier else 0
            )
        else:
            nameless[track.path.name] = True
    if nameless:
        report.problems.append(
            f"Listens for ListenBrainz wait for an artist and a title: {_some(list(nameless))}."
        )


def _unsent(home: Home, store: SubmissionStore, now: float) -> Iterator[tuple[Event, Track]]:
    """Yield the finishes that the service counts: from half of the track, or four minutes."""
    with History(home) as history, Library(home) as library:
        for batch in batched(history.own_finishes(now), _READ_AT_ONCE):
            done = store.done([event[:2] for event in batch])
            events = [event for event in batch if event[:2] not in done]
            tracks = {track.id: track for track in library.tracks({e.track for e in events})}
            for event in events:
                if track := tracks.get(event.track):
                    heard = track.seconds if event.seconds is None else event.seconds
                    if share_heard(heard, track.seconds) == 1:
                        yield event, track


def _some(names: Sequence[str]) -> str:
    return first_few([f"'{name}'" for name in names], _EXAMPLES, ", ")
