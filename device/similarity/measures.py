"""The similarity measures by name, and the analysis of one track under them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tonewheel.device.errors import TonewheelError
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.model import Measure
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor

if TYPE_CHECKING:
    pass

MEASURES = ("compact", "g1c", "g1cmod", "g1cmod2", "patches", "learned")


def measure_named(name: str) -> Measure:
    """The measures that a player seldom uses are imported only when they are asked for."""
    if name not in MEASURES:
        raise TonewheelError(f"There is no measure '{name}'. Choose from {', '.join(MEASURES)}.")
    if name == COMPACT.name:
        return COMPACT
    if name == "learned":
        from tonewheel.device.similarity.learned import LEARNED

        return LEARNED
    from tonewheel.device.similarity.research import g1c, patches

    return next(each for each in (*g1c.MEASURES, patches.PATCHES) if each.name == name)


def scanned_measures(in_use: str) -> list[Measure]:
    """Those whose descriptors a scan makes: always the compact one, and never a network's."""
    measures = map(measure_named, dict.fromkeys(["compact", in_use]))
    return [measure for measure in measures if measure.made_by_scan]


def analysed_tracks(analyses: Analyses, in_use: str) -> set[int]:
    """Those that a scan need not analyse."""
    described = (analyses.described(m.name, m.version) for m in scanned_measures(in_use))
    return set.intersection(*map(set, described))


def analyse(path: Path, start: float, stop: float | None, measures: Sequence[str] = ()) -> Analysis:
    """A span's compact descriptor and traits, and its descriptors under further `measures`.

    Raises UnreadableAudio.
    """
    from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts

    others = [measure_named(name) for name in measures if name != COMPACT.name]
    wanted = {measure.windows for measure in (COMPACT, *others)}
    heard = {windows: read_excerpts(path, start, stop, ExcerptPlan(*windows)) for windows in wanted}
    data, traits = COMPACT.describe_with_traits(heard[COMPACT.windows])
    descriptors = {m.name: Descriptor(m.version, m.describe(heard[m.windows])) for m in others}
    return Analysis({COMPACT.name: Descriptor(COMPACT.version, data), **descriptors}, traits)
