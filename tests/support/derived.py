"""One step of a home's update at a time."""

from tonewheel.device.derived import open_derived
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space


def update_space(home, measure=None):
    with open_derived(home) as derived:
        return derived.space(measure or derived.library.measure)


def update_duplicates(home):
    with open_derived(home) as derived:
        return derived.duplicates(derived.space("compact"))


def update_wheel(home, **options):
    """From the stored space, which a test may have made up."""
    with open_derived(home) as derived:
        space = load_space(home) or Space.empty(derived.library.measure)
        return derived.wheel(space, **options)
