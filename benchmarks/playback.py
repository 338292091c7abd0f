"""The player with 100,000 tracks and ten years of history: start, memory, CPU, previews and kills.

`--full` plays 24 hours and kills 200 times, instead of 3 and 20. Name parts to run only those.
The speaker is a private PulseAudio server with a null device.
"""

import argparse
import compileall
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from queue import SimpleQueue
from unittest import mock

import numpy as np
import psutil

from benchmarks.support.homes import synthetic_home
from benchmarks.support.music import four_minute_tracks
from benchmarks.support.timing import cpu_seconds, peak_megabytes, process_cpu_seconds, report
from tests.playback.crashes import durability_faults, kill_during_play
from tests.playback.players import Running, played
from tests.playback.servers import PulseAudio
from tonewheel import device
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.audio.miniaudio import SoundDevice
from tonewheel.device.controls.remote import send_command
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.outputs import speaker
from tonewheel.device.playback.outputs.mixer import SILENCE, Mixer
from tonewheel.device.playback.play_order import PlayOrder
from tonewheel.device.playback.session import play
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.taste import Lesson
from tonewheel.device.wheel.model import load_wheel

TRACKS, EVENTS = 100_000, 365_000
FORMATS = ("mp3", "flac", "m4a", "ogg", "opus")
_HOUR = "wait 1200; next; wait 20; next; turn 4321; wait 1180; like; sweep 1; wait 1200"


def launch(home, full):
    for suffix in ("mp3", "flac"):
        for output in ("null", "speaker"):
            _park_on(home, suffix)
            ratios = [_first_sample(home, output) / _numpy_import() for _ in range(9)]
            name = f"Launch to first sample, {suffix}, {output}"
            report(name, statistics.median(ratios), "numpy", at_most=3)


def memory(home, full):
    hours = 24 if full else 3
    player, process = _player(home)
    sizes = []
    for _ in range(hours):
        _follow(player, _HOUR)
        sizes.append(process.memory_info().rss / 1e6)
    peak = peak_megabytes(process.pid)
    player.finish()
    report(f"Peak memory over {hours} hours, all formats, null", peak, "MB", at_most=65)
    report("Memory after the first hour", sizes[0], "MB")
    report("Memory halfway", sizes[hours // 2], "MB")
    report("Memory after the last hour", sizes[-1], "MB")


def memory_at_speaker(home, full):
    player, process = _player(home, "speaker")
    _follow(player, "wait 0.05; next; turn 4321; sweep 1;" * 20 + "shuffle all; next")
    report("Peak memory, all formats, speaker", peak_megabytes(process.pid), "MB", at_most=65)
    player.finish()


def choosing(home, full):
    with Library(home) as library:
        order, costs = PlayOrder(home, library), []
        track = order.first_track(0)
        for kind in ["finished", "skipped"] * 25:
            began = time.process_time()
            following = next(order.next_tracks(track, Lesson(track.id, kind, 1)))
            costs.append(1000 * (time.process_time() - began))
            order.record(track, kind)
            order.track_started(track := following, in_order=True)
    report("Choosing the next track by taste: median", np.median(costs), "ms")
    report("The same, longest", max(costs), "ms")


def cpu(home, full):
    for suffix in FORMATS:
        path = _park_on(home, suffix)
        decoding = cpu_seconds(lambda path=path: _decode(path), repeat=3) / 240
        player, process = _player(home)
        costs = []
        for _ in range(3):
            before = process_cpu_seconds(process.pid)
            _follow(player, f"goto {path}; wait 240")
            costs.append((process_cpu_seconds(process.pid) - before) / 240)
        player.finish()
        ratio = statistics.median(costs) / decoding
        report(f"CPU of playing {suffix} to null, over decoding it", ratio, "times", at_most=2)
        if suffix == "mp3":
            _cpu_in_real_time(home, decoding)


def _cpu_in_real_time(home, decoding):
    _park_on(home, "mp3")
    player, process = _player(home, "speaker")
    _follow(player, "wait 2")
    before = process_cpu_seconds(process.pid)
    _follow(player, "wait 9")
    playing = (process_cpu_seconds(process.pid) - before) / 9
    report(
        "CPU of playing mp3 to the speaker, over decoding", playing / decoding, "times", at_most=5
    )
    report("The same, as a share of one core", 100 * playing, "%")
    _follow(player, "pause; wait 0.5")
    time.sleep(0.2)
    before = process_cpu_seconds(process.pid)
    time.sleep(3)
    report(
        "CPU while paused, over 3 s",
        1000 * (process_cpu_seconds(process.pid) - before),
        "ms",
        at_most=0,
    )
    player.finish()
    with closing(SoundDevice(PlaySettings.rate, "", lambda frames: SILENCE)) as idle:
        idle.start()
        time.sleep(2)
        floor = cpu_seconds(lambda: time.sleep(3)) / 3
    report("CPU of the open device alone, given no sound, over decoding", floor / decoding, "times")


def previews(home, full):
    """In this process, to see the device take the first sample. The socket's delay is included."""
    taken, cuts = SimpleQueue(), []
    cut_to, pull = Mixer.cut_to, Mixer.pull

    def watched_cut(mixer, *arguments, **options):
        cuts.append(first_frame := cut_to(mixer, *arguments, **options))
        return first_frame

    def watched_pull(mixer, frames):
        samples = pull(mixer, frames)
        if cuts and mixer.played > cuts[-1]:
            cuts.clear()
            taken.put(time.monotonic())
        return samples

    def delay(after):
        time.sleep(after + chance.uniform(0, 0.2 if after else 0.02))
        began = time.monotonic()
        send_command(home, f"turn {chance.randrange(1, TRACKS)}")
        return 1000 * (taken.get(timeout=30) - began) - PlaySettings.settle_ms

    chance = random.Random(0)
    with mock.patch.multiple(Mixer, cut_to=watched_cut, pull=watched_pull):
        arguments = {"output": "speaker", "input": "none"}
        player = threading.Thread(target=play, args=[home], kwargs=arguments)
        player.start()
        taken.get(timeout=30)
        with mock.patch.object(speaker, "_STEERING_SECONDS", 0.5):
            firsts = [delay(after=1.5) for _ in range(100 if full else 20)]
        delays = [delay(after=0) for _ in range(1000 if full else 100)]
        send_command(home, "quit")
        player.join()
    report("Knob at rest to first sample, speaker, median", np.median(delays), "ms")
    report("The same, 99th percentile", np.percentile(delays, 99), "ms", at_most=30)
    report("The same for a first turn, with a long queue: median", np.median(firsts), "ms")
    report("The same, longest", max(firsts), "ms")


def gaps(home, full):
    """Count the silences in a recording of steady sound, while the queue grows and shrinks."""
    changes = 100 if full else 20
    for backend in ("pulseaudio", "alsa"):
        with (
            PulseAudio() as server,
            server.recording(44_100) as record,
            mock.patch.dict(os.environ, server.environment_for(backend)),
            closing(SoundDevice(44_100, "", lambda n: np.full((n, 2), 0.5, np.float32))) as sound,
        ):
            sound.start()
            while not record().all():
                pass
            parts = []
            for _ in range(changes // 2):
                sound.latency.shorten(0.5)
                parts += [record() for _ in range(5)]
            silences = np.diff(np.concatenate(parts) == 0).sum() // 2
        report(f"Gaps in {changes} changes of the queue, {backend}", silences, at_most=0)


def kills(home, full):
    chance, count = random.Random(0), 200 if full else 20
    results = [kill_during_play(home, chance) for _ in range(count)]
    faults = [fault for _, found in results for fault in found]
    logged = sum(events for events, _ in results)
    report(f"Faults after {count} kills, with {logged} events logged", len(faults), at_most=0)
    checked, unsafe = durability_faults(home, home.path / "trace")
    report(f"Out of order, among {checked} renames and logged events", len(unsafe), at_most=0)
    for fault in faults + unsafe:
        print(" ", fault)


@contextmanager
def long_used_home(path, tracks):
    """The home at `path`, built if need be. With no path, it is temporary."""
    compileall.compile_dir(Path(device.__file__).parent, quiet=1)  # as an install does
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.at(path or Path(scratch, "home"))
        if not home.path.exists():
            audio = [path for suffix in FORMATS for path in four_minute_tracks(suffix, 4)]
            _add_history(synthetic_home(home.path, tracks, audio))
        yield home


@contextmanager
def large_home(path):
    """A home of TRACKS, with the private server as its speaker."""
    with long_used_home(path, TRACKS) as home, PulseAudio() as server:
        os.environ.update(server.environment)
        yield home


def _add_history(home):
    chance, ids = random.Random(0), load_wheel(home).ids.tolist()
    kinds = chance.choices(["finished", "skipped", "like", "ban"], [700, 290, 9, 1], k=EVENTS)
    seconds = {"finished": 240, "skipped": 5}
    with History(home, write=True) as history:
        history.merge(
            Event(1, n, n, chance.choice(ids), kind, seconds.get(kind))
            for n, kind in enumerate(kinds)
        )


def _player(home, output="null"):
    player = Running("--home", home.path, output=output)
    player.expect("playing")
    return player, psutil.Process(player.process.pid)


def _follow(player, lines):
    player.send(f"{lines}; status")
    player.expect("layout")


def _park_on(home, suffix):
    """Make the player resume a minute into a file of this format, and return its path."""
    player, _ = _player(home)
    while not (path := played(player.events, "path")[-1]).endswith(suffix):
        _follow(player, "turn 1")
    _follow(player, "seek 60")
    player.finish()
    return Path(path)


def _first_sample(home, output):
    began = time.perf_counter()
    player, _ = _player(home, output)
    seconds = time.perf_counter() - began
    player.finish()
    return seconds


def _numpy_import():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import numpy"], check=True)
    return time.perf_counter() - began


def _decode(path):
    with open_stream(path) as stream:
        while len(stream.read()):
            pass


def main():
    listed = (launch, memory, memory_at_speaker, choosing, cpu, previews, gaps, kills)
    parts = {part.__name__: part for part in listed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--home", type=Path, help="keep the library here, for the next run")
    options = parser.parse_args()
    with large_home(options.home) as home:
        for name in options.parts or parts:
            parts[name](home, options.full)


if __name__ == "__main__":
    main()
