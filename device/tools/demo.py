"""Compose a small collection of seeded pieces that differ in tempo, drums and timbre."""

import io
import itertools
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.typing import NDArray

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.storage.files import write_atomically

Waveform = NDArray[np.float64]

_PENTATONIC = np.array([0, 3, 5, 7, 10, 12, 15])
_PIECES_PER_STYLE = 6
_SECONDS = 30
_RATE = 22_050


@dataclass(frozen=True)
class Style:
    genre: str
    tempo: float
    pitch: float
    """The frequency of the melody's lowest note, in hertz."""
    note_steps: int
    """Sixteenths from one note to the next."""
    overtones: int
    decay: float
    """How fast a note dies away, per second."""
    drive: float = 1.0
    kick: str = ""
    snare: str = ""
    hat: str = ""
    """Drum patterns: a character a sixteenth, with x for a hit."""


STYLES = (
    Style("Ambient", 60, 165, 8, 3, 0.3),
    Style("Piano", 84, 262, 2, 6, 4),
    Style("Chiptune", 150, 440, 1, 9, 9, snare="....x..."),
    Style("Dub", 76, 82, 3, 2, 3, kick="x.......x.x.....", snare="....x...", hat="..x."),
    Style("Techno", 130, 110, 1, 10, 16, kick="x...", hat="..x."),
    Style("Rock", 116, 98, 2, 14, 1.5, drive=7, kick="x.....x.", snare="....x...", hat="x."),
)


def write_demo(home: Home, progress: Progress = no_progress) -> Home:
    """Write the pieces to a home's `demo` folder, and return that home.

    If `home` has real music, they go to a separate one.
    """
    with Library(home) as library:
        if home.music.is_dir() or any(root != home.demo for root in library.folders.roots.values()):
            home = Home(home.demo / "apart")
    pieces = list(itertools.product(STYLES, range(1, _PIECES_PER_STYLE + 1)))
    for done, (style, number) in enumerate(pieces):
        progress("Composing", done, len(pieces))
        path = home.demo / style.genre / f"{number:02} {style.genre} study {number}.flac"
        if path.exists():
            continue
        encoded = io.BytesIO()  # libsndfile doesn't say why a write to disk failed
        with soundfile.SoundFile(encoded, "w", _RATE, 2, format="FLAC") as file:
            file.title = f"{style.genre} study {number}"
            file.artist = f"{style.genre} Machine {'AB'[number % 2]}"
            file.album = f"{style.genre} Studies {'AB'[number % 2]}"
            file.genre, file.tracknumber = style.genre, str(number)
            file.write(synthesise(style, number, _SECONDS, _RATE))
        write_atomically(path, encoded.getvalue())
    return home


def synthesise(style: Style, seed: int, seconds: float, rate: int) -> NDArray[np.float32]:
    """Compose one piece, as stereo samples of shape (frames, 2)."""
    random = np.random.default_rng([seed, STYLES.index(style)])
    step = round(15 / (style.tempo * random.uniform(0.94, 1.06)) * rate)
    frames = round(seconds * rate)
    steps = frames // step + 1
    time = np.arange(step * max(4, 2 * style.note_steps)) / rate

    pitches = style.pitch * 2 ** ((random.integers(-3, 4) + _PENTATONIC) / 12)
    rolloff = random.uniform(0.8, 1.4)
    notes = [_note(time, pitch, style, rolloff, rate) for pitch in pitches]
    melody = np.zeros(steps * step + len(time))
    for index in range(0, steps, style.note_steps):
        note = notes[random.integers(len(notes))] * random.uniform(0.6, 1)
        melody[index * step :][: len(note)] += note
    melody = np.tanh(style.drive * melody / 2) / style.drive**0.5

    noise = random.standard_normal(len(time) + 1)
    kick = np.sin(2 * np.pi * (48 * time - 2.5 * np.exp(-35 * time))) * np.exp(-11 * time)
    snare = 0.3 * noise[1:] * np.exp(-24 * time)
    hat = 0.08 * np.diff(noise) * np.exp(-70 * time)
    drums = np.zeros_like(melody)
    for pattern, hit in ((style.kick, kick), (style.snare, snare), (style.hat, hat)):
        for index in range(steps if pattern else 0):
            if pattern[index % len(pattern)] == "x":
                drums[index * step :][: len(hit)] += hit

    mix = np.stack([melody + 0.8 * drums, 0.8 * melody + drums], axis=1)[:frames]
    return np.asarray(0.7 * mix / np.abs(mix).max(initial=1e-9), np.float32)


def _note(time: Waveform, pitch: float, style: Style, rolloff: float, rate: int) -> Waveform:
    overtones = np.arange(1, style.overtones + 1)
    overtones = overtones[overtones * pitch < rate / 2]
    wave = np.sin(2 * np.pi * pitch * np.outer(time, overtones)) @ overtones**-rolloff
    attack = 1 - np.exp(-time * 40 * style.decay)
    release = np.minimum(1, 4 * (1 - time / time[-1]))
    note: Waveform = wave * attack * release * np.exp(-style.decay * time)
    return note
