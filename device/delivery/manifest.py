"""What a player and its home computer tell each other, by card and over the LAN."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Tags
from tonewheel.device.similarity.model import Space

REASONS = {
    "first": "part of a first spread over the collection",
    "taste": "fits your taste",
    "again": "enjoyed before",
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
"""A copy that leaves for one of these reasons is removed even if nothing replaces it."""

LARGEST_MESSAGE = 64_000_000


@dataclass(frozen=True)
class Asked:
    """The options of a sync. One that is None keeps the value remembered for the player.

    A player with neither `size` nor `tracks` is filled. `bitrate` is in kbit/s.
    """

    size: int | None = None
    """The budget in bytes. 0 means as much as fits."""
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

    def updated(self, new: "Asked") -> "Asked":
        """Return the options to remember after a sync that asks for `new`."""
        budget = self if new.size is None and new.tracks is None else new
        transcode = None if new.transcode == "none" else new.transcode or self.transcode
        bitrate = new.bitrate or (self.bitrate if transcode == self.transcode else None)
        albums = self.albums if new.albums is None else new.albums
        return Asked(budget.size or None, budget.tracks, transcode, bitrate, albums)

    def remembered(self) -> dict[str, object]:
        """Return the options that are stored for a player, by name."""
        names = ("size", "tracks", "transcode", "bitrate")
        return {name: getattr(self, name) for name in names} | {"albums": bool(self.albums)}


@dataclass(frozen=True, slots=True)
class InventoryItem:
    """A copy that is on the player."""

    track: int
    edition: str
    size: int
    tags: int | None = None
    """The checksum of its tags in the player's library."""


@dataclass(frozen=True)
class Inventory:
    """What a player holds before a sync, and its card's free and total bytes."""

    copies: list[InventoryItem]
    own: list[int]
    """The tracks that the user put there by hand."""
    free: int
    capacity: int
    is_ledger_lost: bool = False
    """Whether the player has synced before and has music, but no record of any copy."""


@dataclass(frozen=True, slots=True)
class TrackTransfer:
    """One track to send. It becomes one whole file on the player."""

    track: int
    edition: str
    """Names the copy's format and tags."""
    name: str
    """A suggested path, which the player makes safe."""
    size: int
    """In bytes. It is an estimate if the file is yet to be encoded."""
    seconds: float
    tags: Tags
    why: str

    @property
    def file_name(self) -> str:
        """The file's name during the transfer. It has no audio suffix, so a scan ignores it."""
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
    """Everything that a player needs to carry out one sync."""

    time: float
    rank: int
    """A rank above every event so far. The player ranks its next events above it."""
    measure: str
    transfers: list[TrackTransfer]
    """New tracks and new editions."""
    leaving: list[Choice]
    """The copies to remove, in the order in which they go."""
    verdicts: list[Event]
    """The likes, bans and unbans that the player may lack."""
    covers: list[Cover]
    playlists: dict[str, list[int]]
    notes: list[str]
    wishes: Asked
    """The player's remembered options, which hold its budget. The protocol fixes this name."""
    network: int = 0
    """The ID of the network that comes with the knowledge, for the player's own scans."""
    region_names: dict[str, list[int]] = field(default_factory=dict)
    """The names given to regions at home, each with the player's tracks in that region."""
    submitted: int = 0
    """How many listens the home computer has just submitted to ListenBrainz."""
    retagged: dict[int, Tags] = field(default_factory=dict)
    """New tags for the player's library, such as a rating, for copies whose files stay."""


class Sender(Protocol):
    """The source of a manifest's files: the home computer's disk, or the LAN."""

    def knowledge(self, tracks: Sequence[int], scratch: Path) -> tuple[Home, Space]:
        """Return a home with the artist data and the tracks' analysis, and the player's space."""

    def send(
        self, transfers: Sequence[TrackTransfer], folder: Path
    ) -> Iterator[tuple[TrackTransfer, str]]:
        """Write each to its `file_name` in `folder`, and yield it with its problem, if any."""

    def problem(self, transfer: TrackTransfer) -> str:
        """Return why the track can't be sent, or an empty string if it is ready."""

    def cover(self, track: int) -> bytes: ...

    def confirm(self, sizes: Mapping[int, int]) -> None:
        """Tell the home computer which copies the player holds now, with their sizes."""


@dataclass(frozen=True)
class PairingRequest:
    player: str
    name: str
    proof: str


@dataclass(frozen=True)
class PairingReply:
    token: str
    proof: str


@dataclass(frozen=True)
class Hello:
    time: float
    formats: dict[str, int]


@dataclass(frozen=True)
class PlanRequest:
    inventory: Inventory
    asked: Asked
    verdicts: dict[int, int] = field(default_factory=dict)
    """The checksums of the player's verdicts, by group."""


@dataclass(frozen=True)
class Offer:
    """A file that is ready to download, or the problem that prevents it."""

    size: int = 0
    sha256: str = ""
    problem: str = ""


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
