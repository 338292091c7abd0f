"""What a player and its home computer tell each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.track import Tags
from tonewheel.device.similarity.model import Space

REASONS = {
    "first": "part of a first spread over the collection",
    "taste": "fits your taste",
    "explore": "something to explore",
    "room": "there is room for it",
    "pinned": "pinned",
    "liked": "liked",
    "favourite": "a favourite",
    "enjoyed": "finished lately",
    "orphan": "its source is gone",
    "banned": "banned",
    "excluded": "excluded in the settings",
    "skipped": "skipped",
    "worn": "heard enough for now",
    "unplayed": "had its chance",
    "budget": "over the budget",
}
UNWANTED = ("banned", "excluded", "orphan")
"""A copy that leaves for one of these reasons goes even if nothing takes its place."""


@dataclass(frozen=True)
class Asked:
    """What the user says at one sync. Where it is None, the player stays as it was."""

    size: int | None = None
    """In bytes. 0 is as much as fits."""
    tracks: int | None = None
    transcode: Literal["opus", "mp3", "none"] | None = None
    bitrate: int | None = None
    albums: bool | None = None
    name: str | None = None
    prune: bool = False

    def __post_init__(self) -> None:
        if self.size is not None and self.tracks is not None:
            raise ValueError("Give only one of --size and --tracks.")
        if self.bitrate is not None and self.transcode not in ("opus", "mp3"):
            raise ValueError("--bitrate needs --transcode opus or mp3.")
        for name, low, high in (("size", 0, 10**18), ("tracks", 1, 10**9), ("bitrate", 32, 320)):
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise ValueError(f"--{name} must be between {low} and {high:,}.")


@dataclass(frozen=True, slots=True)
class Held:
    """A copy on the player."""

    track: int
    edition: str
    size: int


@dataclass(frozen=True)
class Inventory:
    copies: list[Held]
    own: list[int]
    """Tracks that the user put there."""
    free: int
    capacity: int
    """With `free`, the card's bytes."""
    is_ledger_lost: bool = False
    """Whether it has synced before and has music, but no record of any copy."""


@dataclass(frozen=True, slots=True)
class TrackTransfer:
    """One track, which is always one whole file on the player."""

    track: int
    edition: str
    """Differs when the copy would: in its tags, audio or format."""
    name: str
    """A path to suggest. The player makes it safe."""
    size: int
    """An estimate, if the file is yet to be encoded."""
    seconds: float
    tags: Tags
    why: str

    @property
    def file_name(self) -> str:
        """While it is on its way. With no audio suffix, a scan passes it over."""
        return f"{self.track:d}-{self.edition.encode().hex()}"


@dataclass(frozen=True, slots=True)
class Choice:
    track: int
    why: str


@dataclass(frozen=True, slots=True)
class Cover:
    tracks: list[int]
    digest: str


@dataclass(frozen=True)
class Manifest:
    time: float
    rank: int
    """Above every event so far. The player ranks its next events above it."""
    measure: str
    transfers: list[TrackTransfer]
    """New tracks and new editions."""
    leaving: list[Choice]
    """In the order in which they give way."""
    verdicts: list[Event]
    covers: list[Cover]
    playlists: dict[str, list[int]]
    notes: list[str]
    most_tracks: int | None = None
    most_bytes: int | None = None
    """With `most_tracks`, the budget that the user gave."""


class Sender(Protocol):
    """Where a manifest's bytes come from."""

    def knowledge(self, tracks: Sequence[int], scratch: Path) -> tuple[Home, Space]:
        """A home with the artist data and the analysis of `tracks`, and the player's space."""

    def send(
        self, transfers: Sequence[TrackTransfer], folder: Path
    ) -> Iterator[tuple[TrackTransfer, str]]:
        """Write each to its `file_name` in `folder`, and yield it with its problem, if any."""

    def problem(self, transfer: TrackTransfer) -> str:
        """Why it can't be sent. Empty if it is ready."""

    def cover(self, track: int) -> bytes: ...

    def confirm(self, sizes: Mapping[int, int]) -> None:
        """Tell home which copies the player holds now, with their sizes."""
