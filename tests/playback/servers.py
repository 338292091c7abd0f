"""A private MPD on loopback, a private PulseAudio, and ALSA devices that record what they play."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress

import mpd
import numpy as np

from tests.support.needs import program
from tests.support.waiting import PATIENCE, eventually


class Server:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, env=self.environment, **quiet)
        eventually(self.is_ready)

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Mpd(Server):
    environment = None

    def __init__(self, folder, music, more_settings=""):
        # Bound but not listening: MPD may use the port, and the system gives it to nobody else.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]
        if sys.platform != "linux":  # others let only one socket have it
            self._reserved.close()
        self.address = f"mpd://127.0.0.1:{self.port}"
        settings = folder / "mpd.conf"
        settings.write_text(
            f'music_directory "{music}"\ndb_file "{folder}/mpd.db"\n'
            f'bind_to_address "127.0.0.1"\nport "{self.port}"\nzeroconf_enabled "no"\n'
            f'playlist_directory "{folder}"\n{more_settings}'
            f'connection_timeout "{PATIENCE}"\n'
            'audio_output {\ntype "null"\nname "clock"\nmixer_type "software"\n}\n'
        )
        self.command = [program("mpd"), "--no-daemon", settings]

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._reserved.close()

    def ask(self, command, *arguments):
        """As another client."""
        client = mpd.MPDClient()
        client.connect("127.0.0.1", self.port)
        try:
            return getattr(client, command)(*arguments)
        finally:
            client.disconnect()

    def is_ready(self):
        with suppress(OSError):
            return "updating_db" not in self.ask("status")
        return False


class PulseAudio(Server):
    """`environment` makes a program use this server, and hides the machine's ALSA devices."""

    def __init__(self, rate=44_100):
        self.folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self.socket = f"{self.folder.name}/socket"
        client_settings = f"{self.folder.name}/client.conf"
        with open(client_settings, "w") as file:
            file.write("autospawn = no\n")
        self.environment = os.environ | {
            "PULSE_SERVER": f"unix:{self.socket}",
            "PULSE_CLIENTCONFIG": client_settings,
            "PULSE_RUNTIME_PATH": self.folder.name,
            "PULSE_STATE_PATH": self.folder.name,
            "PULSE_COOKIE": f"{self.folder.name}/cookie",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "ALSA_CONFIG_PATH": os.devnull,
        }
        self.command = [
            program("pulseaudio"),
            *("-n", "--exit-idle-time=-1", "--use-pid-file=no", "--realtime=no"),
            f"--load=module-null-sink sink_name=clock rate={rate} norewinds=1",
            f"--load=module-native-protocol-unix socket={self.socket} auth-anonymous=1",
        ]

    @contextmanager
    def recording(self, rate):
        """Yields a function that returns the next quarter of a second of the left channel."""
        command = [program("parec"), "-d", "clock.monitor", f"--rate={rate}", "--latency-msec=50"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment) as parec:
            try:
                yield lambda: np.frombuffer(parec.stdout.read(rate), np.int16)[::2]
            finally:
                parec.terminate()

    def is_ready(self):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            probe.connect(self.socket)
            return True
        return False

    def environment_for(self, backend):
        """With "alsa", the server is hidden behind ALSA's default device, to give that a clock."""
        if backend != "alsa":
            return self.environment
        settings = f"{self.folder.name}/asound.conf"
        with open(settings, "w") as file:
            file.write(f'pcm.default {{ type pulse; server "unix:{self.socket}" }}')
        hidden = f"unix:{self.folder.name}/absent"
        return self.environment | {"ALSA_CONFIG_PATH": settings, "PULSE_SERVER": hidden}


class AlsaDevice:
    """Has one rate, as dmix does. It writes to a pipe, whose reader is its clock."""

    def __init__(self, folder, name, rate=48_000):
        self.rate = rate
        self._pipe, self._settings = folder / f"{name}.pipe", folder / f"{name}.alsa"
        self._definition = (
            f"pcm.{name} {{ @args [ CARD ]; @args.CARD {{ type string }}; type plug; slave {{ "
            f"rate {rate}; format S16_LE; channels 2; "
            f'pcm {{ type file; slave.pcm {{ type null }}; file "{self._pipe}" }} }} }}\n'
        )
        self._played = bytearray()

    def __enter__(self):
        """Plug it in."""
        os.mkfifo(self._pipe)
        self._end = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        self._played.clear()
        self._unplugged = threading.Event()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        self._settings.write_text(self._definition)
        alsa(self._pipe.parent)
        return self

    def __exit__(self, *exception):
        self._settings.unlink()
        alsa(self._pipe.parent)
        self._unplugged.set()
        self._reader.join()
        # A write must hang from now on. ALSA's file plugin aborts if it fails.
        atexit.register(os.close, self._end)
        self._pipe.unlink()

    def heard(self):
        """The left channel, from the first sound on."""
        data = bytes(self._played)
        return np.trim_zeros(np.frombuffer(data, np.int16, len(data) // 2)[::2] / 32_768, "f")

    def second(self):
        """Wait for a second of sound that begins after any fade."""
        eventually(lambda: len(self.heard()) > 1.25 * self.rate)
        return self.heard()[self.rate // 4 :][: self.rate]

    def _read(self):
        while not self._unplugged.wait(0.02):
            with suppress(BlockingIOError):
                self._played += os.read(self._end, self.rate // 50 * 4)


def alsa(folder):
    """An environment with only the devices that are plugged in here, and no sound server."""
    (folder / "new.conf").write_text("".join(path.read_text() for path in folder.glob("*.alsa")))
    (folder / "new.conf").replace(folder / "asound.conf")
    return PulseAudio().environment | {"ALSA_CONFIG_PATH": str(folder / "asound.conf")}
