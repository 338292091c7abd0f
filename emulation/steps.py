"""The steps of the proof. Each yields what it has shown, or raises Failure."""

import hashlib
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from emulation.bench import (
    AS_PI,
    HANDS,
    INSTALL,
    Bench,
    check_health,
    history,
    pilot,
    records,
    write_music,
)
from emulation.image import (
    BOOT,
    CHECKOUT,
    SYSTEM,
    call,
    home_libraries,
    network_release,
    wheel,
    write_card,
    write_stick,
)
from emulation.machine import Failure, Machine, boot_file, require

_RELEASED = "1053747"
_CUT_WINDOW = 20
"""A cut comes within so many seconds, once a sync has begun and an event has been logged."""
_AWAIT_SYNC = """until grep -q ":$(stat -c %i /data/tonewheel/derived/sync.lock) " /proc/locks
do grep -m1 Error /tmp/pulls && break; sleep 0.5; done"""
_AWAIT_STICK = "until [ -e /dev/sda1 ]; do sleep 0.2; done"
_SYSTEM_FILES = """cd /media/root-ro
find . /boot/firmware -xdev -path ./data -prune -o -printf '%p %s %C@\\n' | md5sum"""
_BY_HAND = """
printf '%s\\n' dtoverlay=rotary-encoder,pin_a=17,pin_b=27,relative_axis=1 \\
    dtoverlay=gpio-key,gpio=22,keycode=256 >>/boot/firmware/config.txt
echo 'LABEL=TONEWHEEL /data ext4 defaults,noatime,nofail 0 2' >>/etc/fstab
mkdir /data; mount /data; mkdir -p /data/tonewheel/music
mount -o ro,utf8 /dev/sda1 /mnt; cp -r /mnt/Bj* /data/tonewheel/music
python3 -m venv --without-pip /opt/tonewheel
/opt/tonewheel/bin/python -m pip install --no-index --no-deps /mnt/*.whl
ln -s /opt/tonewheel/bin/tonewheel /usr/local/bin/
printf '[play]\\nstart_volume = 60\\n' >/data/tonewheel/settings.toml
chown -R pi /data/tonewheel /opt/tonewheel
cp /mnt/tonewheel@.service /etc/systemd/system/; systemctl enable tonewheel@pi
sed -i '1s/^/overlayroot=tmpfs:recurse=0 /' /boot/firmware/cmdline.txt"""
"""What the manual of 0.1.0 had a user do."""


def _stick(bench: Bench) -> Path:
    music = write_music(bench.folder / "few", [120] * 6)
    return write_stick(bench.folder / "stick.img", "vfat", "MY MUSIC", music)


def _turn(box: Machine) -> str:
    """Turn the knob, and hear the track that the player says it has come to."""
    before = box.listen(pilot)
    playing = records(box.run(f"{HANDS} knob turn"), event="playing")
    require(playing, "The knob changed nothing.")
    after = Path(playing[-1]["path"]).name
    require(after != before, "The knob led back to the same track.")
    box.listen(lambda samples: pilot(samples) == after, timeout=30)
    return f"three detents led from {before} to {after}, as heard on the sound card"


def play(bench: Bench, options):
    """Install, restart, plug in a stick, and turn the knob."""
    stick = _stick(bench)
    with Machine(bench.installed()) as box:
        box.run("test $(findmnt -no FSTYPE /) = overlay; test $(findmnt -no FSTYPE /data) = ext4")
        box.plug(stick)
        yield _turn(box)
        check_health(box)


def sticks(bench: Bench, options):
    """Plug in the sound card late, pull a stick that is playing, and hold the knob to shut down."""
    stick = _stick(bench)
    before = _digest(stick)
    with Machine(bench.installed(), sound=False) as box:
        box.run("until ls /tmp/tonewheel-1000/*.sock; do sleep 1; done")
        box.plug(stick)
        box.monitor("device_add", {"driver": "usb-audio", "audiodev": "line"})
        box.listen(pilot)
        yield "a player with no music and no sound card played when both were plugged in"
        box.run(f"test -d /media/tonewheel/MY_MUSIC/Björk; {AS_PI} tonewheel control like")
        logged = history(box)
        box.pull()
        box.run("while [ -e /media/tonewheel/MY_MUSIC ]; do sleep 1; done", timeout=60)
        box.run(f"{AS_PI} tonewheel control next || true")
        box.plug(stick)
        box.run("until [ -e /media/tonewheel/MY_MUSIC/Björk ]; do sleep 1; done; sleep 5")
        box.listen(pilot)
        require(logged and logged <= history(box), "The history lost events with the stick.")
        for kind in ("exfat", "ntfs"):
            yield _play_from(box, bench, kind)
        check_health(box)
        box.start(f"{HANDS} knob hold")
        box.wait_until_off(120)
    require(_digest(stick) == before, "The stick was written to.")
    yield "a stick that was pulled and put back played again, unchanged; holding the knob shut down"


def _play_from(box: Machine, bench: Bench, kind: str) -> str:
    """Swap the stick for one of another kind. Only the guest has the drivers to fill it."""
    box.run("rm -rf /tmp/music; cp -rT /media/tonewheel/* /tmp/music")
    box.pull()
    stick = write_stick(bench.folder / "other.img", kind, kind)
    box.plug(stick)
    box.run(f"""until mountpoint -q /media/tonewheel/{kind}; do sleep 1; done
        systemctl stop 'tonewheel-stick@*'
        until mount /dev/sd?1 /mnt; do sleep 1; done; cp -r /tmp/music /mnt; umount /mnt""")
    box.pull()
    before = _digest(stick)
    box.plug(stick)
    status = f"{AS_PI} tonewheel control status --json"
    box.run(f"until {status} | grep /{kind}/music/; do sleep 2; done", timeout=300)
    box.listen(pilot)
    require(_digest(stick) == before, f"The {kind} stick was written to.")
    return f"a stick with {kind} played, unchanged"


def cards(bench: Bench, options):
    """The guest is the home computer here, since only it has the kernel's drivers."""
    home = f"{AS_PI} TONEWHEEL_HOME=/data/pc PYTHONPATH=/data/lib"
    sync = f"{home} /opt/tonewheel/bin/tonewheel-sync run /mnt/card --json --tracks"
    play = f"{AS_PI} tonewheel play --home /mnt/card --input stdin --output null --json"
    with Machine(bench.synced()) as box:
        box.run("systemctl stop tonewheel@pi; systemctl mask --runtime tonewheel-stick@sda1")
        box.run("install -d -o pi /data/pc; cp -r /data/tonewheel/music /data/all")
        box.plug(write_stick(bench.folder / "stick.img", "ext4", "LIB", home_libraries()))
        box.run(f"{_AWAIT_STICK}; mount /dev/sda1 /mnt; cp -a /mnt /data/lib; umount /mnt")
        box.pull()
        box.run(f"{home} tonewheel scan /data/all")
        for kind, owner in {"ext4": "rw", "vfat": "uid=1000,utf8", "exfat": "uid=1000"}.items():
            stick = write_stick(bench.folder / "stick.img", kind, "CARD")
            mount = f"{_AWAIT_STICK}; mount -o {owner} /dev/sda1 /mnt; chown pi /mnt"
            box.plug(stick)
            box.run(f"""{mount}; : >/tmp/cut
                {sync} 20 --name {kind} --adopt >/tmp/cut 2>&1 && echo whole >>/tmp/cut &
                until [ $(find /mnt -name '*.mp3' | wc -l) -gt 3 ] || grep Error /tmp/cut
                do sleep 0.05; done""")
            box.pull()
            said = box.run("until grep . /tmp/cut; do sleep 1; done; sleep 2; umount -l /mnt")
            require("put the card back" in said and "Traceback" not in said, said)
            box.plug(stick)
            # FAT has no journal, and turns read-only where it meets what the pull left.
            box.run(f"{_AWAIT_STICK}; fsck -y /dev/sda1 || test $? = 1")
            (result,) = records(box.run(f"{mount}; {sync} 20 --name {kind}"))
            require(not result["unfinished"] and not result["problems"], result)
            box.run(f"umount /mnt; {mount}; diff -r -x '.*' /data/all /mnt/card/music")
            played = box.run(f"echo status | {play}; umount /mnt")
            require(records(played, event="playing"), played)
            box.pull()
            yield f"{kind}: pulled in mid-sync; after fsck and a sync, 20 exact copies that play"


def scan(bench: Bench, options):
    """Scan with the network on four cores, while music plays and the phone remote runs."""
    # The network is slow to emulate, and a worker's memory peaks at its first long track.
    lengths = [options.seconds if number % 10 else 240 for number in range(options.tracks)]
    music = write_music(bench.folder / f"many-{options.tracks}-{options.seconds}", lengths)
    stick = write_stick(bench.folder / "stick.img", "ext4", "MANY", music)
    with Machine(bench.installed(), clock=True) as box:
        box.plug(write_stick(bench.folder / "network.img", "ext4", "NETWORK", network_release()))
        box.run("until [ -e /media/tonewheel/NETWORK/lost+found ]; do sleep 1; done")
        box.run(
            f"{INSTALL} --wheels /srv/wheels --no-reboot --remote "
            "--network /media/tonewheel/NETWORK/*.whl"
        )
        box.shut_down()
    with Machine(bench.card, cores=4) as box:
        box.plug(stick)
        box.listen(pilot, timeout=1800)
        box.run("until journalctl -u tonewheel-remote@pi | grep Pages:; do sleep 5; done")
        bearer = "Authorization: Bearer $(cat /data/tonewheel/kept/web-token)"
        ask = f'busybox wget -qO- --header "{bearer}" http://10.0.2.15:8765/api/remote'
        box.run(f"until {ask} | grep 'running.:true'; do sleep 2; done", timeout=120)
        yield "an upgrade under the overlay added the phone remote, which sees the player"
        least, started = 1 << 30, time.monotonic()
        watch = "for i in $(seq 20); do grep MemAvailable /proc/meminfo; sleep 1; done"
        while True:
            least = min(least, *map(int, re.findall(r"\d+", box.run(watch))))
            box.listen(pilot, timeout=60)
            if box.run("grep -l 'scan.backgroun[d]' /proc/[0-9]*/cmdline || true") == "":
                break
        (status,) = records(box.run(f"{AS_PI} tonewheel status --json"))
        require(status["tracks"] == options.tracks and status["network"], status)
        box.run(f"{AS_PI} tonewheel doctor | grep 'The network has heard every track'")
        box.run("grep -x 'oom_kill 0' /proc/vmstat; test $(wc -l </proc/swaps) = 1")
        check_health(box)
        total = int(box.run("grep MemTotal /proc/meminfo").split()[1])
    yield (
        f"{options.tracks} tracks in {time.monotonic() - started:.0f} s, "
        f"no swap, none killed; at least {least // 1024} of {total // 1024} MB stayed available"
    )


def cuts(bench: Bench, options):
    """Kill qemu while the player logs events and syncs, and boot the same card again."""
    for kind in options.data:
        card = bench.synced(None if kind == "shared" else kind)
        system = [_digest(card, *part) for part in (BOOT, SYSTEM)]
        with bench.serving():
            yield from _cut(bench, kind, options.cuts, random.Random(options.seed))
        written = [
            _digest(card, *part) != old for part, old in zip((BOOT, SYSTEM), system, strict=True)
        ]
        require(written == [False, kind == "shared"], f"Boot and system were written: {written}")


def _cut(bench: Bench, kind: str, count: int, chance: random.Random):
    pull = f"{AS_PI} tonewheel pull --json --tracks"
    expected, lost, pulls, refused, files = Counter(), 0, 0, 0, set()
    for done in range(count + 1):
        with Machine(bench.card, port=bench.port) as box:
            try:
                box.listen(pilot)
            except Failure as failure:
                raise Failure(f"{kind}: silent after {done} cuts.") from failure
            if done < count:
                sizes = chance.choice(["10 30", "30 10"])
                loop = f"while true; do for n in {sizes}; do {pull} $n || true; done; done"
                box.run(f"({loop}) >/tmp/pulls 2>&1 &")
            found = history(box)
            lost += (expected - found).total()
            if done in (0, count):
                files.add(box.run(_SYSTEM_FILES))
            if done == count:
                (result,) = records(box.run(f"{pull} 40"))
                notes = box.run(f"{AS_PI} tonewheel doctor --json || true")
                sums = box.run("find /data/tonewheel/music -name '*.mp3' -exec md5sum {} +")
                break
            error = box.run(_AWAIT_SYNC)
            refused += bool(error)
            box.start(f"tail -n +1 -f /tmp/pulls & {HANDS} rate")
            while not error and not records(box.printed(1), event="logged"):
                require(box.uptime() < 600, f"{kind}: nothing is logged after {done} cuts.")
            time.sleep(chance.uniform(0, _CUT_WINDOW))
            box.cut_power()
            printed = box.printed()
        expected = found + Counter(
            f"{e['kind']} {e['track']}" for e in records(printed, event="logged")
        )
        pulls += len(records(printed, unfinished=False))
        print(
            f"  {kind}: cut {done + 1} at {box.uptime():.0f} s, "
            f"{expected.total()} events, {lost} lost, {pulls} syncs",
            flush=True,
        )
        for line in dict.fromkeys((error + printed).splitlines()):
            if not line.startswith("{"):
                print(f"    {line}", flush=True)
    sound = {
        hashlib.md5(path.read_bytes()).hexdigest()
        for path in (bench.folder / "music").rglob("*.mp3")
    }
    exact = len(sound & {line.split()[0] for line in sums.splitlines()})
    stores = records(notes, check="databases")
    require(stores, f"The doctor did not check the stores: {notes}")
    troubles = [each["detail"] for each in stores if each["state"] != "ok"]
    yield (
        f"{kind}: played after each of {count} cuts; "
        f"{lost} of {expected.total()} logged events lost; "
        f"{pulls} syncs ended between cuts, and {refused} could not begin; "
        f"{exact} of 40 copies exact after one more; "
        f"stores: {troubles or 'sound'}"
    )
    require(pulls or count < 10, "No sync ended between the cuts.")
    require(len(files) == 1, "A file of the system has changed.")
    if kind in ("shared", "ext4"):
        require(
            not (lost or refused or troubles or result["unfinished"]) and exact == 40,
            "ext4 lost data.",
        )


def wear(bench: Bench, options):
    """Count what reaches the card while four-minute tracks play, from a minute after the first."""
    with Machine(bench.synced()) as box:
        box.listen(pilot)
        files = box.run(f"{_SYSTEM_FILES}; sleep 60; sync")
        before = box.bytes_written()
        box.run(f"sleep {options.minutes * 60}; sync", timeout=options.minutes * 60 + 60)
        written = (box.bytes_written() - before) / 1e6
        box.listen(pilot, timeout=30)
        require(box.run(_SYSTEM_FILES) == files, "A file of the system has changed.")
        used = box.run("du -sk /media/root-rw").split()[0]
        yield f"{written:.2f} MB in {options.minutes:g} minutes, and none to the system's files"
        yield f"the overlay holds {used} kB"
        check_health(box)


def boot(bench: Bench, options):
    """Time the boot to sound, and in turn that of the same card with the player masked."""
    card, sound, idle = bench.synced(), [], []
    for _ in range(options.boots):
        with Machine(card) as box:
            box.listen(pilot)
            sound.append(box.uptime())
        with Machine(card, words="systemd.mask=tonewheel@pi.service") as box:
            box.run("systemctl is-system-running --wait")
            idle.append(box.uptime())
    to_sound, to_idle = map(statistics.median, (sound, idle))
    yield f"{to_sound:.1f} s to sound over {to_idle:.1f} s to idle is {to_sound / to_idle:.2f}"


def upgrade(bench: Bench, options):
    """Build a box as the manual of 0.1.0 said, upgrade it under its overlay, and undo that."""
    write_card(bench.card, data="ext4")
    with tempfile.TemporaryDirectory() as folder:
        old, files = Path(folder, "old"), write_music(Path(folder, "files"), [120] * 6)
        old.mkdir()
        call("git", "archive", "-o", f"{old}.tar", _RELEASED, cwd=CHECKOUT)
        call("tar", "xf", f"{old}.tar", "-C", old)
        call("cp", *wheel(old).iterdir(), old / "deploy/tonewheel@.service", files)
        stick = write_stick(bench.folder / "stick.img", "vfat", "OLD", files)
    with Machine(bench.card, clock=True) as box:
        box.plug(stick)
        box.run(_AWAIT_STICK + _BY_HAND)
        box.shut_down()
    config = boot_file(bench.card, "config.txt")
    with Machine(bench.card, clock=True) as box:
        box.listen(pilot)
        box.run(f"{AS_PI} tonewheel control like")
        logged = history(box)
        box.start(f"{INSTALL} --wheels /srv/wheels")
        box.wait_until_off(900)
        require("Done." in box.printed(), box.printed())
    with Machine(bench.card) as box:
        yield f"0.1.0 was upgraded with one restart, and {_turn(box)}"
        require(logged and logged <= history(box), "The upgrade lost events.")
        box.run("grep 'start_volume = 60' /data/tonewheel/settings.toml")
        box.run("test ! -e /media/root-rw/overlay/var/swap")
        box.run(f"{AS_PI} tonewheel words; {INSTALL} --wheels /srv/wheels | grep 'nothing to do'")
        check_health(box)
        box.start(f"{INSTALL} --undo")
        box.wait_until_off()
    with Machine(bench.card) as box:
        box.run("systemctl is-system-running --wait; test $(findmnt -no FSTYPE /) = ext4")
        box.run("test -s /data/tonewheel/kept/history.db; touch /boot/firmware/writable")
        left = box.run("find /etc /opt /usr/local -name '*tonewheel*' ! -type d")
    require(not left and boot_file(bench.card, "config.txt") == config, f"Undoing left {left}")
    yield "a second run had nothing to do, and undoing left a writable system with the data"


def fresh(bench: Bench, options):
    """Let the installer use apt and pip and compile, as on a Pi."""
    stick = _stick(bench)
    for release in options.releases:
        write_card(bench.card, fresh=release)
        with Machine(bench.card, clock=True) as box:
            box.start(f"{INSTALL} --dac hifiberry-dac")
            box.wait_until_off(7200)
            require("Done." in box.printed(), box.printed())
            minutes = box.uptime() / 60
        with Machine(bench.card) as box:
            box.plug(stick)
            yield f"{release}: installed in {minutes:.0f} minutes, and {_turn(box)}"
            check_health(box)


def _digest(disk: Path, start: int = 0, size: int = 1 << 40) -> str:
    digest = hashlib.sha1()
    with open(disk, "rb") as file:
        file.seek(start)
        while chunk := file.read(min(1 << 22, start + size - file.tell())):
            digest.update(chunk)
    return digest.hexdigest()


STEPS = {
    step.__name__: step for step in (play, sticks, cards, scan, cuts, wear, boot, upgrade, fresh)
}
