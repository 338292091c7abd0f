"""The emulated box: its power, its USB sockets, a shell in it, and what its sound card plays."""

import json
import os
import re
import select
import socket
import subprocess
import time
from pathlib import Path

import numpy as np

from emulation.image import BOOT, call

RATE = 48_000
HOME_COMPUTER, HOME_PORT = "10.0.2.100", 8766
"""The only address that the guest can reach. It leads to one port on this machine's loopback."""

_END = b"\n-- status "
_WAV_HEADER = 44
_QUICKER = """quiet cryptomgr.notests mitigations=off norandmaps nokaslr init_on_alloc=0 \
rodata=off lsm=capability audit=0 nosoftlockup"""
_IDLE_UNITS = """e2scrub_reap.service dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount
sys-kernel-tracing.mount systemd-binfmt.service getty@tty1.service modprobe@drm.service
modprobe@fuse.service modprobe@configfs.service modprobe@efi_pstore.service"""
"""Neither these nor the guest's hardening bear on the player, and emulating them is slow."""


class Failure(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


class Machine:
    """Switches on at once. Leaving the `with` block cuts the power."""

    def __init__(self, card: Path, *, clock=False, sound=True, port=None, words="", cores=1):
        self._folder = folder = card.parent
        self._recording = folder / "sound.wav"
        self._recording.unlink(missing_ok=True)
        self._unread = b""
        network = "user,id=lan,restrict=on"
        if port:
            network += f",guestfwd=tcp:{HOME_COMPUTER}:{HOME_PORT}-cmd:socat - TCP:127.0.0.1:{port}"
        options = [
            *("-M", "virt", "-cpu", "cortex-a53", "-m", "512", "-smp", str(cores)),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *_firmware(card, words),
            *("-rtc", "base=utc" if clock else "base=1970-01-01T00:01:00"),
            *("-drive", f"if=none,id=card,format=raw,file={card}"),
            *("-device", "virtio-blk-pci,drive=card", "-device", "virtio-rng-pci"),
            *("-device", "qemu-xhci"),
            *("-netdev", network, "-device", "virtio-net-pci,netdev=lan,romfile="),
            *("-audiodev", f"wav,id=line,path={self._recording},out.frequency={RATE}"),
            *("-device", "usb-audio,audiodev=line") * sound,
            *("-serial", f"file:{folder}/console.txt"),
            *("-qmp", f"unix:{folder}/monitor,server=on,wait=off"),
            *("-device", "virtio-serial-pci", "-chardev", "stdio,id=shell,signal=off"),
            *("-device", "virtserialport,chardev=shell,name=proof"),
        ]
        self._started = time.monotonic()
        with open(folder / "qemu.txt", "w") as complaints:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": complaints}
            self._qemu = subprocess.Popen(["qemu-system-aarch64", *options], **pipes)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        try:
            self._unread = b""
            if error and self._qemu.poll():
                print((self._folder / "qemu.txt").read_text()[-1000:])
            elif isinstance(error, Failure) and self._qemu.returncode is None:
                print(self.run("journalctl -b --no-pager -o cat | tail -30", timeout=30))
        except Failure:
            print((self._folder / "console.txt").read_text(errors="replace")[-3000:])
        finally:
            self._qemu.kill()
            self._qemu.communicate()

    def uptime(self) -> float:
        return time.monotonic() - self._started

    def run(self, script: str, timeout: float = 600) -> str:
        """Run shell commands as root, and return what they print. Any that fails is a Failure."""
        self.start(script)
        deadline = time.monotonic() + timeout
        while _END not in self._unread or not self._unread.endswith(b"\n"):
            require(time.monotonic() < deadline, f"No end to: {script}\n{self.printed()}")
            require(self._qemu.poll() is None, f"The box went off during: {script}")
            self._read(0.5)
        printed, _, status = self._unread.partition(_END)
        self._unread = b""
        text = printed.decode(errors="replace")
        require(int(status) == 0, f"Status {int(status)} from: {script}\n{text[-4000:]}")
        return text

    def start(self, script: str) -> None:
        ending = f"printf '{_END.decode()}%d\\n' $?"
        self._qemu.stdin.write(f"(set -e\n{script}\n) </dev/null; {ending}\n".encode())
        self._qemu.stdin.flush()

    def printed(self, wait: float = 0) -> str:
        """Return what the command given to `start` has printed so far."""
        while self._read(wait):
            wait = 0
        return self._unread.decode(errors="replace")

    def cut_power(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def wait_until_off(self, timeout: float = 300) -> None:
        """A restart ends qemu too, since the firmware must read the card again."""
        deadline = time.monotonic() + timeout
        while self._qemu.poll() is None:
            text = self.printed(0.5)
            has_failed = re.search(rf"{_END.decode()}[12]\n", text)
            require(not has_failed and time.monotonic() < deadline, f"Still on:\n{text[-4000:]}")

    def shut_down(self) -> None:
        self.start("systemctl poweroff")
        self.wait_until_off()

    def plug(self, stick: Path) -> None:
        self.run("true")  # the guest has booted
        file = {"driver": "file", "filename": str(stick), "locking": "off"}  # it may come back
        self._node = f"stick{time.monotonic_ns()}"
        self.monitor("blockdev-add", {"driver": "raw", "node-name": self._node, "file": file})
        self.monitor("device_add", {"driver": "usb-storage", "id": self._node, "drive": self._node})

    def pull(self) -> None:
        self.monitor("device_del", {"id": self._node})
        self.run("while [ -e /dev/sd? ]; do sleep 0.2; done")

    def bytes_written(self) -> int:
        (card,) = (each for each in self.monitor("query-blockstats") if each["device"] == "card")
        return card["stats"]["wr_bytes"]

    def monitor(self, command: str, arguments=None):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"{self._folder}/monitor")
            replies = map(json.loads, connection.makefile())
            for request in [("qmp_capabilities", {}), (command, arguments or {})]:
                connection.sendall(
                    json.dumps(dict(zip(["execute", "arguments"], request, strict=True))).encode()
                )
                reply = next(each for each in replies if each.keys() & {"return", "error"})
                require("return" in reply, f"qemu refused {command}: {reply}")
            return reply["return"]

    def listen(self, is_awaited, timeout: float = 300):
        """Give `is_awaited` each quarter second that is played, until it returns a true value."""
        size = RATE  # bytes, at four to a frame
        done = max(_WAV_HEADER, self._recorded())
        done -= done % 4
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline and self._qemu.poll() is None:
            if self._recorded() < done + size:
                time.sleep(0.05)
                continue
            frames = np.fromfile(self._recording, "<i2", size // 2, offset=done)
            done += size
            if found := is_awaited(frames[::2] / 32768):
                return found
        raise Failure("The sound card did not play what it should.")

    def _recorded(self) -> int:
        return self._recording.stat().st_size if self._recording.exists() else 0

    def _read(self, timeout: float) -> bytes:
        is_ready = select.select([self._qemu.stdout], [], [], timeout)[0]
        chunk = os.read(self._qemu.stdout.fileno(), 1 << 16) if is_ready else b""
        self._unread += chunk
        with open(self._folder / "shell.txt", "ab") as transcript:
            transcript.write(chunk)
        return chunk


def boot_file(card: Path, name: str) -> str:
    return call("mtype", "-i", f"{card}@@{BOOT[0]}", f"::{name}")


def _firmware(card: Path, words: str) -> list[str]:
    """Like a Pi's, it reads the kernel, initramfs and command line from the first partition."""
    call("mcopy", "-noi", f"{card}@@{BOOT[0]}", "::kernel8.img", "::initramfs8", card.parent)
    line = boot_file(card, "cmdline.txt").splitlines()[0]
    masks = " ".join(f"systemd.mask={unit}" for unit in _IDLE_UNITS.split())
    return [
        *("-kernel", f"{card.parent}/kernel8.img", "-initrd", f"{card.parent}/initramfs8"),
        *("-append", f"{line} {_QUICKER} {masks} {words}"),
    ]
