"""The similarity measures by name, and the analysis of one track under them."""

from collections.abc import Sequence
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.model import Measure
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor

MEASURES = ("compact", "g1c", "g1cmod", "g1cmod2", "patches", "learned")


def measure_named(name: str) -> Measure:
    """Look a measure up. Those that a player seldom uses are imported only on demand."""
    if name not in MEASURES:
        raise TonewheelError(f"There is no measure '{name}'. Choose from {', '.join(MEASURES)}.")
    if name == COMPACT.name:
        return COMPACT
    if name == "learned":
        from tonewheel.device.similarity.learned import LEARNED

        return LEARNED
    from tonewheel.device.similarity.research.measures import RESEARCH_MEASURES

    return next(measure for measure in RESEARCH_MEASURES if measure.name == name)


def scanned_measures(in_use: str) -> list[Measure]:
    """The measures that a scan computes: always the compact one, and never a network's."""
    measures = map(measure_named, dict.fromkeys(["compact", in_use]))
    return [measure for measure in measures if measure.made_by_scan]


def analysed_tracks(analyses: Analyses, in_use: str) -> set[int]:
    """The IDs of the tracks that have every descriptor that a scan would make."""
    described = (analyses.described(m.name, m.version) for m in scanned_measures(in_use))
    return set.intersection(*map(set, described))


def analyse(path: Path, start: float, stop: float | None, measures: Sequence[str] = ()) -> Analysis:
    """Compute a span's compact descriptor, its traits, and descriptors for further `measures`.

    Raises UnreadableAudio.
    """
    from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
    from tonewheel.device.similarity.compact.features import describe

    others = [measure_named(name) for name in measures if name != COMPACT.name]
    wanted = {measure.windows for measure in (COMPACT, *others)}
    excerpts = {plan: read_excerpts(path, start, stop, ExcerptPlan(*plan)) for plan in wanted}
    data, traits = describe(excerpts[COMPACT.windows])
    descriptors = {m.name: Descriptor(m.version, m.describe(excerpts[m.windows])) for m in others}
    return Analysis({COMPACT.name: Descriptor(COMPACT.version, data), **descriptors}, traits)
