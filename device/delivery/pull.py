"""One whole sync over the LAN, run on the player."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tonewheel.device.delivery import inventory, manifest
from tonewheel.device.delivery.copies import open_copies
from tonewheel.device.delivery.handover import Receipt, handovers, known_verdicts
from tonewheel.device.delivery.link import Link, find_home, paired_link, save_pairing
from tonewheel.device.delivery.receive import SyncReport, receive
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import CardGone, Home, make_folder
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space
from tonewheel.device.storage import files
from tonewheel.device.storage.database import retry_after_damage


@retry_after_damage
def pull(
    player: Home,
    url: str | None = None,
    asked: manifest.Asked | None = None,
    progress: Progress = no_progress,
) -> SyncReport:
    link = paired_link(replace(player, read_only=True), url)  # nothing is written until it is held
    with inventory.holding_player(player, progress) as progress:
        if vars(paired_link(player, url)) != vars(link):  # swapped just before it was held
            raise CardGone(player.path)
        return _pull(player, link if url else find_home(link), asked or manifest.Asked(), progress)


def scan_player(player: Home, progress: Progress) -> list[str]:
    """Scan for what the user changed by hand, before a sync plans. Returns the problems.

    The wheel is not updated until the sync has brought its music.
    """
    may_scan = inventory.prepare_scan(player)
    with open_copies(player) as copies:
        copies.remove_emptied()
    failures = scan(player, progress=progress, derive=False).failures if may_scan else []
    with open_copies(player) as copies:
        copies.reconcile()
    return [f"{failure.path}: {failure.reason}" for failure in failures]


def _pull(player: Home, link: Link, asked: manifest.Asked, progress: Progress) -> SyncReport:
    hello = link.call("hello", None, manifest.Hello)

    is_same_version = hello.formats == inventory.formats()

    def send_history() -> None:
        if is_same_version:
            for handover in handovers(player, link.call("receipts", None, list[Receipt])):
                link.call("handover", handover, bool)
        else:  # every version takes this message
            for _, events in handovers(player):
                link.call("history", events, bool)

    with inventory.rescuing_history(player, send_history):
        if not is_same_version:
            raise TonewheelError(
                "The home computer runs another version. Upgrade both to the same."
            )
        inventory.check_formats(player)
        with player.lock("sync"):
            save_pairing(player, link)
            inventory.date_history(player, hello.time)
            send_history()
            problems = scan_player(player, progress)
            progress("Waiting for the plan", 0, 0)
            held = inventory.take_inventory(player)
            request = manifest.PlanRequest(held, asked, known_verdicts(player))
            plan = link.call("plan", request, manifest.Manifest)
            report = receive(player, plan, _Downloads(link, plan.measure), progress)
            link.call("notices", list(files.notices(player).values()), bool)
            link.call("done", report.unfinished, bool)
    report.problems[:0] = files.take_notices(player) + problems
    return report


class _Downloads:
    """The `Sender` that fetches a manifest's files over the LAN."""

    def __init__(self, link: Link, measure: str) -> None:
        self._link, self._measure = link, measure

    def knowledge(self, tracks: Sequence[int], scratch: Path) -> tuple[Home, Space]:
        origin = Home(scratch)
        make_folder(scratch)
        offers = self._link.call("knowledge", tracks, dict[str, manifest.Offer])
        for name, path in inventory.knowledge_files(origin, self._measure).items():
            offer = offers.get(name)
            if offer and (problem := self._link.download(f"knowledge/{name}", offer, path)):
                raise TonewheelError(f"The {name} could not be fetched: {problem}")
        if (space := load_space(origin, self._measure)) is None:
            raise TonewheelError("The home computer sent unreadable vectors. Upgrade it.")
        return origin, space

    def send(
        self, transfers: Sequence[manifest.TrackTransfer], folder: Path
    ) -> Iterator[tuple[manifest.TrackTransfer, str]]:
        for transfer, offer in zip(transfers, self._offers(transfers), strict=True):
            route, path = f"tracks/{transfer.track}", folder / transfer.file_name
            yield transfer, offer.problem or self._link.download(route, offer, path)

    def cover(self, track: int) -> bytes:
        return self._link.call("cover", track, bytes)

    def problem(self, transfer: manifest.TrackTransfer) -> str:
        return self._offers([transfer])[0].problem

    def confirm(self, sizes: Mapping[int, int]) -> None:
        self._link.call("confirm", sizes, bool)

    def _offers(self, transfers: Sequence[manifest.TrackTransfer]) -> list[manifest.Offer]:
        tracks = [transfer.track for transfer in transfers]
        offers = self._link.call("prepare", tracks, dict[int, manifest.Offer])
        return [offers.get(track, manifest.Offer(problem="it is not on offer")) for track in tracks]
