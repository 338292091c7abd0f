"""What the proof's steps share: music that can be told apart, a home computer, and cards."""

import json
import math
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from emulation.image import call, write_card
from emulation.machine import HOME_COMPUTER, HOME_PORT, RATE, Machine, require
from tonewheel.device.tools.demo import STYLES, synthesise

INSTALL = "SUDO_USER=pi /home/pi/tonewheel/deploy/install --yes"
AS_PI = (
    "setpriv --reuid=pi --regid=pi --init-groups env HOME=/home/pi TONEWHEEL_HOME=/data/tonewheel"
)
PYTHON = "/opt/tonewheel/bin/python"
HANDS = f"{PYTHON} /home/pi/tonewheel/emulation/hands.py"

_LOOP_SECONDS = 3
_LOWEST_PILOT, _PILOT_STEP, _PILOTS = 5000, 40, 100
_HISTORY = """from tonewheel.device.history.log import History
from tonewheel.device.home import Home
for event in History(Home.at()).everything(): print(event.kind, event.track)"""


def write_music(folder: Path, lengths: list[float]) -> Path:
    """Compose MP3s. Each has a steady tone above its music, whose pitch gives away its number."""
    if folder.exists():
        return folder
    (album := folder / "Björk").mkdir(parents=True)
    rate = 44_100
    for number, seconds in enumerate(lengths):
        music = synthesise(STYLES[number % len(STYLES)], number, _LOOP_SECONDS, rate)[:, 0]
        pitch = _LOWEST_PILOT + _PILOT_STEP * (number % _PILOTS)
        mix = 0.4 * music + 0.2 * np.sin(2 * np.pi * pitch / rate * np.arange(len(music)))
        loops = math.ceil(seconds / _LOOP_SECONDS)
        (album / f"{number:04}.mp3").write_bytes(_bare_mp3(mix, rate) * loops)
    return folder


def _bare_mp3(samples, rate: int) -> bytes:
    """With no header, so that its bytes can be repeated."""
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
    frame.rate = rate
    encoder = av.CodecContext.create("libmp3lame", "w")
    encoder.sample_rate, encoder.layout, encoder.format = rate, "mono", "fltp"
    encoder.bit_rate, encoder.options = 64_000, {"compression_level": "7"}
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))


def pilot(samples) -> str | None:
    """Return the name of the track that these samples come from."""
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    power[hertz < _LOWEST_PILOT - 100] = 0
    peak = int(power.argmax())
    number = round((hertz[peak] - _LOWEST_PILOT) / _PILOT_STEP)
    is_tone = power[peak] > 1 and power[peak - 2 : peak + 3].sum() > 0.8 * power.sum()
    return f"{number:04}.mp3" if is_tone else None


def records(text: str, **fields) -> list[dict]:
    """Return the whole lines of JSON that have these fields."""
    lines = (line for line in text.splitlines() if line.startswith("{") and line.endswith("}"))
    return [record for record in map(json.loads, lines) if fields.items() <= record.items()]


def history(box: Machine) -> Counter:
    return Counter(box.run(f"{AS_PI} {PYTHON} -c '{_HISTORY}'").splitlines())


def check_health(box: Machine) -> None:
    box.run("systemctl reset-failed 'tonewheel-pull@*'")  # the home computer is often away
    box.run("systemctl is-system-running --wait || { systemctl --failed; false; }")
    restarts = box.run("systemctl show --value -p NRestarts tonewheel@pi").strip()
    require(restarts == "0", f"The player was restarted {restarts} times.")


class Bench:
    """Whatever takes long to make stays in `folder`, and is made once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.card = folder / "card.img"
        with socket.create_server(("127.0.0.1", 0)) as free:  # so that benches can run side by side
            self.port = free.getsockname()[1]

    def installed(self, data: str | None = None) -> Path:
        """Return a card on which the installer has just run. `data` is a third partition."""

        def make() -> None:
            write_card(self.card, data=data)
            with Machine(self.card, clock=True) as box:
                box.start(f"{INSTALL} --wheels /srv/wheels")
                box.wait_until_off(900)
                require("Done." in box.printed(), box.printed())

        return self._saved(f"installed-{data}", make)

    def synced(self, data: str | None = None) -> Path:
        """Return a card whose player has paired with the home computer and pulled from it."""

        def make() -> None:
            self.installed(data)
            with self.serving() as home, Machine(self.card, port=self.port) as box:
                code = json.loads(tonewheel("sync", home, "pair", "--json"))["code"]
                url = f"https://{HOME_COMPUTER}:{HOME_PORT}"
                box.run(f"{AS_PI} tonewheel pull {url} --code {code} --tracks 20 --name {data}")
                box.listen(pilot)
                box.shut_down()

        return self._saved(f"synced-{data}", make)

    @contextmanager
    def serving(self):
        home = self.folder / "home"
        if not home.exists():
            tonewheel("device", home, "scan", write_music(self.folder / "music", [240] * 40))
        serve = ["serve", "--home", home, "--port", "0", "--sync-port", str(self.port)]
        command = [sys.executable, "-m", "tonewheel.sync", *serve]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                require(server.stdout.readline(), "The home computer's server did not start.")
                yield home
            finally:
                server.terminate()

    def _saved(self, name: str, make) -> Path:
        saved = self.folder / f"{name}.img"
        if saved.exists():
            call("cp", "--sparse=always", saved, self.card)
        else:
            make()
            call("cp", "--sparse=always", self.card, saved)
        return self.card


def tonewheel(package: str, home: Path, *arguments) -> str:
    return call(sys.executable, "-m", f"tonewheel.{package}", *arguments, "--home", home)
