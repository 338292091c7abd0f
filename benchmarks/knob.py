"""How long a simulated hand needs to reach a given track among 100,000 by turning alone.

The hand knows the way, as someone with a display would. It turns at one of a few speeds, stops a
little early or late, and rests between strokes. Its detents pass through the real gestures and
the player's own rule for moving on the wheel.
"""

import math
import random
import statistics
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.support.homes import synthetic_home
from benchmarks.support.timing import report
from tonewheel.device.playback.commands import Sweep
from tonewheel.device.playback.inputs.bindings import KnobSettings
from tonewheel.device.playback.inputs.gestures import Gestures, Rotation
from tonewheel.device.playback.scrubbing import sweep_zoom, turned
from tonewheel.device.wheel.model import load_wheel

SPEEDS = (40, 24, 14, 9, 6)
"""Detents a second. A common encoder has 20 or 24 to the turn."""
REST_SECONDS = 0.3
SLIP_SECONDS = 0.07
LONGEST_STROKE = 60


def stroke(wheel, position, detents_a_second, direction):
    """The position after each detent of one steady turn."""
    commands = []
    gestures = Gestures(KnobSettings(), commands.append)
    for number in range(LONGEST_STROKE):
        gestures.feed(Rotation(direction, number / detents_a_second))
    for command in commands:
        zoom = sweep_zoom(wheel, command.pace) if isinstance(command, Sweep) else 0
        yield (position := turned(wheel, position, command.detents, zoom))


def counts_made(speed, count):
    """The detents that a stroke meant to have `count` may turn out to have."""
    slip = round(SLIP_SECONDS * speed)
    return range(max(count - slip, 1), min(count + slip, LONGEST_STROKE) + 1)


def next_stroke(wheel, position, target, chance):
    """Where the most promising stroke ends, and its seconds."""

    def log_gap(place):
        return math.log1p(min((target - place) % len(wheel), (place - target) % len(wheel)))

    def gain_a_second(plan):
        speed, direction, count = plan
        gaps = [log_gap(places[speed, direction][n - 1]) for n in counts_made(speed, count)]
        return (log_gap(position) - statistics.fmean(gaps)) / (REST_SECONDS + count / speed)

    places = {way: list(stroke(wheel, position, *way)) for way in product(SPEEDS, (1, -1))}
    plans = product(SPEEDS, (1, -1), range(1, LONGEST_STROKE + 1))
    speed, direction, meant = max(plans, key=gain_a_second)
    count = chance.choice(counts_made(speed, meant))
    return places[speed, direction][count - 1], REST_SECONDS + count / speed


def seconds_to_reach(wheel, position, target, chance):
    total = 0.0
    while position != target:
        position, seconds = next_stroke(wheel, position, target, chance)
        total += seconds
    return total


def main():
    with tempfile.TemporaryDirectory() as folder:
        wheel = load_wheel(synthetic_home(Path(folder, "home"), 100_000))
        chance = random.Random(1)
        trips = [chance.sample(range(len(wheel)), 2) for _ in range(100)]
        times = [seconds_to_reach(wheel, *trip, chance) for trip in trips]
    report("seconds to an exact track, median of 100", statistics.median(times), "s")
    report("  the longest", max(times), "s")


if __name__ == "__main__":
    main()
