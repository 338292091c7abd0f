"""Build a card that stands in for a fresh Raspberry Pi OS Lite: Debian for arm64, laid out alike.

A *fresh* card has nothing of ours, and the installer fetches and compiles as on a Pi, from copies
of the packages that lie on the card. That takes many minutes under emulation. So a *prepared* card
already has Debian's packages and PyPI's, and brings a wheel that this machine cross-compiled.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from deploy.installer import CHECKOUT, COMPILER, PACKAGES, copy_sources

CACHE = Path(platformdirs.user_cache_dir("tonewheel"), "emulation")
PYTHONS = {"bookworm": "3.11", "trixie": "3.13"}
MIB = 1 << 20
BOOT, SYSTEM, DATA = (4 * MIB, 128 * MIB), (132 * MIB, 3072 * MIB), (3204 * MIB, 512 * MIB)
"""Each partition's start and size."""

_MIRROR = "http://deb.debian.org/debian"
_LITE = """systemd-sysv udev dbus sudo initramfs-tools busybox python3-venv dosfstools e2fsprogs
alsa-utils bluez dphys-swapfile""".split()  # noqa: SIM905
"""What Raspberry Pi OS Lite has that bears on the player."""
_DEBIANS = [name for name in PACKAGES if name != "python3-lgpio"]
_PLATFORMS = [
    f"--platform=manylinux{tag}_aarch64" for tag in ["2014", *map("_2_{}".format, range(17, 37))]
]
_EMULATE = """mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
grep ^: /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
exec "$@" >&2"""


def call(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def cached(name: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """Return a folder that `build` has filled, now or earlier from the same recipe."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        build(unfinished)
        unfinished.rename(folder)
    return folder


def prepared_release() -> str:
    """This machine's Python compiles for the guest's, so their versions must agree."""
    releases = {version: release for release, version in PYTHONS.items()}
    return releases.get("{}.{}".format(*sys.version_info)) or sys.exit("Use Python 3.11 or 3.13.")


def write_card(card: Path, fresh: str | None = None, data: str | None = None) -> None:
    """`fresh` is a release, and `data` the file system of a third partition."""
    release = fresh or prepared_release()
    with ThreadPoolExecutor() as pool:
        fetched = pool.submit(_wheelhouse, release) if fresh else pool.submit(_libraries, release)
        system = _debian(release, _LITE + (["build-essential"] if fresh else _DEBIANS))
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        root, boot = Path(folder, "root"), Path(folder, "boot")
        call("cp", "-al", system, root)
        shutil.move(root / "boot/firmware", boot)
        (root / "boot/firmware").mkdir()
        checkout = root / "home/pi/tonewheel"
        copy_sources(checkout)
        for name in ("deploy", "emulation"):
            shutil.copytree(CHECKOUT / name, checkout / name)
        if fresh:
            call("cp", "-al", fetched.result(), root / "srv/wheels")
            call("cp", "-al", _archive(release, system), root / "srv/debs")
            (root / "etc/pip.conf").write_text("[global]\nno-index = 1\nfind-links = /srv/wheels\n")
        else:
            modules = root / f"opt/tonewheel/lib/python{PYTHONS[release]}/site-packages"
            modules.parent.mkdir(parents=True)
            call("cp", "-al", fetched.result(), modules)
            call("cp", "-al", wheel(checkout), root / "srv/wheels")

        card.unlink(missing_ok=True)
        call("truncate", "-s", sum(DATA), card)
        partitions = [(*BOOT, "c"), (*SYSTEM, "83"), *[(*DATA, "83")] * bool(data)]
        table = "".join(
            f"{start // 512},{size // 512},{kind}\n" for start, size, kind in partitions
        )
        call("sfdisk", card, input=f"label-id: 0x70726f66\n{table}")
        format_part(card, BOOT, "vfat", "bootfs", boot)
        format_part(card, SYSTEM, "ext4", "rootfs", root)
        if data:
            format_part(card, DATA, data, "TONEWHEEL")


def write_stick(stick: Path, kind: str, label: str, files: Path | None = None) -> Path:
    stick.unlink(missing_ok=True)
    call("truncate", "-s", MIB + DATA[1], stick)
    call("sfdisk", stick, input="2048,,c\n")
    format_part(stick, (MIB, DATA[1]), kind, label, files)
    return stick


def format_part(disk: Path, part: tuple[int, int], kind: str, label: str, files=None) -> None:
    start, size = part
    if kind == "ext4":
        # Tables that are left for the kernel to fill would count as the player's writes.
        options = f"offset={start},lazy_itable_init=0"
        contents = ["-d", files] if files else []
        call(
            "mkfs.ext4", "-FL", label, "-b4096", "-E", options, *contents, disk, f"{size // 1024}k"
        )
        return
    with tempfile.NamedTemporaryFile(dir=disk.parent) as volume:
        volume.truncate(size)
        options = {"vfat": ["-F32", "-n"], "exfat": ["-L"], "ntfs": ["-QFL"]}[kind]
        call(f"mkfs.{kind}", *options, label, volume.name)
        if files:
            utf8 = os.environ | {"LC_ALL": "C.UTF-8"}
            call("mcopy", "-si", volume.name, *files.iterdir(), "::", env=utf8)
        place = ["bs=1M", f"seek={start // MIB}", "conv=sparse,notrunc"]
        call("dd", f"if={volume.name}", f"of={disk}", *place)


def wheel(sources: Path) -> Path:
    """Cross-compile Tonewheel, and return a folder that holds the wheel."""
    code = "import platform, sys; platform.machine = lambda: 'aarch64'\n"
    code += "from setuptools import build_meta; build_meta.build_wheel(sys.argv[1])"

    def build(folder: Path) -> None:
        tools = cached("setuptools", "", lambda to: _pip("install", "-t", to, "setuptools>=77"))
        environment = _cross_compiling() | {"PYTHONPATH": str(tools)}
        with tempfile.TemporaryDirectory() as copy:
            shutil.copytree(sources, copy, dirs_exist_ok=True)
            call(sys.executable, "-c", code, folder, cwd=copy, env=environment)

    paths = [path for path in sorted(sources.rglob("*")) if path.is_file()]
    ours = [
        path for path in paths if path.relative_to(sources).parts[0] not in ("deploy", "emulation")
    ]
    return cached("wheel", [path.read_bytes() for path in ours], build)


def home_libraries() -> Path:
    """What a sync by card needs of the [home] extra."""
    names = ["certifi", "mediafile", "protego", "urllib3"]
    return cached("home", names, lambda to: _pip("install", "-t", to, *names))


def network_release() -> Path:
    return cached(
        "musicnn", "", lambda to: _pip("download", "-d", to, "--no-deps", "musicnn==0.1.0")
    )


def _cross_compiling() -> dict[str, str]:
    release = prepared_release()
    python = PYTHONS[release]
    headers = _unpacked(release, f"libpython{python}-dev") / "usr/include"
    return os.environ | {
        "CC": f"aarch64-linux-gnu-gcc -I{headers}/python{python} -I{headers}",
        "LDSHARED": "aarch64-linux-gnu-gcc -shared",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{python.replace('.', '')}-aarch64-linux-gnu.so",
        "_PYTHON_HOST_PLATFORM": "linux-aarch64",
    }


def _requirements() -> list[str]:
    """All but evdev, which has no wheels."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["pi"] + extras["remote"]
    return [line for line in wanted if not line.startswith("evdev")]


def _pip(*arguments, **options):
    call(sys.executable, "-m", "pip", *arguments, **options)


def _libraries(release: str) -> Path:
    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as built:
            # Later versions run what they have just compiled, which a cross-compiler can't.
            # This one takes its list of keys from this machine's header.
            keys = {"CPPFLAGS": "-include /usr/include/linux/input-event-codes.h"}
            _pip(
                "wheel",
                "--no-cache-dir",
                "-w",
                built,
                "evdev==1.7.1",
                env=_cross_compiling() | keys,
            )
            foreign = [*_PLATFORMS, "--platform=linux_aarch64", "--only-binary=:all:"]
            _pip("install", "-t", folder, *foreign, "pip", *Path(built).iterdir(), *_requirements())

    return cached("libraries", (release, _requirements()), build)


def _wheelhouse(release: str) -> Path:
    def build(folder: Path) -> None:
        foreign = [*_PLATFORMS, f"--python-version={PYTHONS[release]}", "--only-binary=:all:"]
        _pip("download", "-d", folder, *foreign, "setuptools", "wheel", *_requirements())
        _pip("download", "-d", folder, "--no-deps", "--no-binary=evdev", "evdev")

    return cached("wheels", (release, _requirements()), build)


def _apt(release: str, *arguments, status="/dev/null", **options):
    """Run this machine's apt for the guest's packages, with lists of its own."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty").mkdir()
        Path(folder, "sources.list").write_text(f"deb {_MIRROR} {release} main\n")
        values = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "APT::Sandbox::User": "root",
            "Dir::Etc::SourceList": f"{folder}/sources.list",
            "Dir::Etc::SourceParts": f"{folder}/empty",
            "Dir::State::Lists": f"{folder}/lists",
            "Dir::State::Status": status,
            "Dir::Cache": folder,
        }
        apt = ["apt-get", *(f"-o{name}={value}" for name, value in values.items())]
        Path(folder, "lists").mkdir()
        call(*apt, "update", "--error-on=any")
        call(*apt, *arguments, **options)


def _download(release: str, folder: Path, packages: list[str], status) -> None:
    (folder / "partial").mkdir()
    fetching = [
        "-y",
        "--download-only",
        "--no-install-recommends",
        f"-oDir::Cache::Archives={folder}",
    ]
    _apt(release, "install", *fetching, *packages, status=status)


def _unpacked(release: str, package: str) -> Path:
    def build(folder: Path) -> None:
        _apt(release, "download", package, cwd=folder)
        call("dpkg", "-x", *folder.glob("*.deb"), folder)

    return cached(package, release, build)


def _archive(release: str, system: Path) -> Path:
    """What the installer will ask apt for."""

    def build(folder: Path) -> None:
        _download(release, folder, _DEBIANS + COMPILER, system / "var/lib/dpkg/status")
        (folder / "Packages").write_text(call("apt-ftparchive", "packages", ".", cwd=folder))

    return cached("debs", (system, _DEBIANS + COMPILER), build)


def _debian(release: str, packages: list[str]) -> Path:
    script = Path(__file__).with_name("like-a-pi")

    def bootstrap(folder: Path) -> None:
        unread = [
            f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")
        ]
        options = [
            "--mode=root",
            "--variant=apt",
            "--arch=arm64",
            f"--include={','.join(packages)}",
        ]
        _emulating("mmdebstrap", *options, *unread, release, folder, _MIRROR)

    def finish(folder: Path) -> None:
        call("cp", "-aT", base.result(), folder)
        # Unpacking by hand takes seconds, where the package's own scripts would take minutes.
        call("dpkg", "-x", *kernel.glob("linux-image-[0-9]*.deb"), folder / "srv/kernel")
        _emulating(script, folder)

    with ThreadPoolExecutor() as pool:
        base = pool.submit(cached, "debian", (release, packages), bootstrap)
        fetch = lambda folder: _download(release, folder, ["linux-image-arm64"], "/dev/null")  # noqa: E731
        kernel = cached("kernel", release, fetch)
        return cached("system", (release, packages, script.read_text()), finish)


def _emulating(*command) -> None:
    """Run a command that can start ARM programs. Namespaces keep that to itself."""
    inside = 'echo; read go; exec unshare --mount --pid --fork --mount-proc sh -ec "$0" sh "$@"'
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        ["unshare", "--user", "sh", "-c", inside, _EMULATE, *command], **pipes
    ) as process:
        process.stdout.readline()
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}/{name}").write_text("0 0 65536")
        _, complaints = process.communicate(b"\n")
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{complaints.decode()[-3000:]}")
