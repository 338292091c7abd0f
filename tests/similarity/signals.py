"""The compact measure on samples in memory."""

from functools import cache

import numpy as np

from tests.support.audio import song
from tonewheel.device.audio.excerpts import Excerpts
from tonewheel.device.similarity.compact.features import describe
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.store import Analysis, Descriptor

RATE = 22_050
EXCERPT = round(COMPACT.windows[1] * RATE)
TIME = np.arange(4 * EXCERPT) / RATE


def noise(seed=0):
    return np.random.default_rng(seed).standard_normal(len(TIME))


def analysed(samples):
    """Heard from end to end."""
    firsts = range(0, max(1, len(samples) - EXCERPT + 1), EXCERPT)
    windows = [np.float32(samples[first : first + EXCERPT]) for first in firsts]
    excerpts = Excerpts(windows, [first / RATE for first in firsts], len(samples) / RATE)
    data, traits = describe(excerpts)
    return Analysis({"compact": Descriptor(COMPACT.version, data)}, traits)


def described(samples):
    return analysed(samples).descriptors["compact"].data


@cache
def tune(number):
    """Six styles take turns."""
    return song(number, number, seconds=6.1).mean(axis=1)


@cache
def described_tune(number):
    return described(tune(number))
