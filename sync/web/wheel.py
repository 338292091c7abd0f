"""The wheel for a browser, and its orders of play for scripts."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.filters import TrackFilter
from tonewheel.device.wheel.model import Region, Wheel
from tonewheel.device.wheel.onward import PlayRules, ShuffleOrder, WheelOrder
from tonewheel.device.wheel.picture import Styles, density
from tonewheel.sync.web.collection import HomeCache, Missing, Record

_SHUFFLE_BATCH = 30


def outline(collection: HomeCache) -> Record:
    return collection.cached("outline", collection.wheel_version, lambda: _outline(collection))


def subregions(collection: HomeCache, level: int, start: int) -> Record:
    wheel = collection.require_wheel()
    if level >= len(regions := wheel.regions_at(start)):
        raise Missing("The wheel has no such region.")
    return {"regions": _child_records(wheel, regions[level])}


def tracks(collection: HomeCache, start: int, count: int) -> Record:
    wheel = collection.require_wheel()
    ids = wheel.ids.take(range(start, start + min(count, len(wheel))), mode="wrap")
    records = collection.records_by_id(ids)
    with Analyses(collection.home) as analyses:
        for record in records:
            traits = analyses.traits(record["id"])
            record["preview"] = round(traits.preview, 1) if traits else 0
    return {"version": collection.wheel_version, "tracks": records}


def next_track(collection: HomeCache, recent: Sequence[int]) -> Record:
    """Choose what a player would play after the last of `recent`."""
    home, wheel = collection.home, collection.require_wheel()
    (position,) = wheel.positions(recent[-1:] or [0]).tolist()
    with Library(home) as library, History(home) as history:
        order = WheelOrder(PlayRules(home, wheel, library))
        track = order.next(position, recent, history.banned().__contains__)
    return {"tracks": collection.track_records([track] if track else [])}


def shuffled(
    collection: HomeCache, address: str, decade: int | None, seed: int | None, skip: int
) -> Record:
    """List the next tracks of the shuffle that `seed` gives."""
    home, wheel = collection.home, collection.require_wheel()
    region = wheel.find_region(address) if address else None
    with Library(home) as library, History(home) as history:
        track_filter = TrackFilter(decades=(decade,) if decade else ())
        shuffle = ShuffleOrder(PlayRules(home, wheel, library), region, track_filter, seed)
        order = shuffle.tracks(history.banned().__contains__)
        records = collection.track_records(islice(order, skip, skip + _SHUFFLE_BATCH))
    if not records and not skip:
        raise Missing("There is nothing to shuffle that fits.")
    return {"tracks": records}


def _outline(collection: HomeCache) -> Record:
    wheel, listing = collection.require_wheel(), load_listing(collection.home)
    styles = Styles(wheel, listing)
    decades = np.unique(listing["year"].astype(int) // 10 * 10)
    return {
        "version": collection.wheel_version,
        "size": len(wheel),
        "regions": _child_records(wheel, None),
        "genres": [
            {
                "name": styles.names[code],
                "colour": colour,
                "shares": density(styles.codes == code).round(2).tolist(),
            }
            for code, colour in styles.colours.items()
        ],
        "decades": decades[decades > 0].tolist(),
    }


def _child_records(wheel: Wheel, region: Region | None) -> list[Record]:
    return [
        {
            "name": part.name,
            "address": wheel.address(part),
            "index": index,
            "level": part.level,
            "start": part.start,
            "size": part.size,
            "parts": len(wheel.children(part)),
        }
        for index, part in enumerate(wheel.children(region))
    ]
