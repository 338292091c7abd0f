"""Make 0.1.0.tar.xz: a home and a card as Tonewheel 0.1.0 left them, and what it printed of them.

Run it with that release (commit 1053747) and its [home] extra installed, and with ffmpeg:

    unshare --map-root-user --mount --uts python make_0_1_0.py 0.1.0.tar.xz

The namespaces give it an empty /srv and a host name of its own, so that nothing of the machine
gets into the archive. IDs are random, so each run makes a different archive.
"""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

from PIL import Image

from tonewheel.device.demo.synthesis import STYLES, synthesise

TOP = Path("/srv/tonewheel-fixture")
HOME, CARD, MUSIC = TOP / "home", TOP / "card", TOP / "Music"
BANDS = {
    "Grave Anvil": "thrash metal",
    "Café Minuit": "hard bop",
    "Zion Harbour": "roots reggae",
    "Null Vector": "techno",
}
TITLES = iter(
    ["Ember", "Furnace", "Granite", "Harbinger", "Indigo", "Juniper", "Kestrel", "Lantern",
     "Mango", "Nectar", "Orchard", "Pebble", "Quartz", "Relay", "Signal"]
)  # fmt: skip
LAUNCH = """
import runpy, sys, time
now, began = float(sys.argv.pop(1)), time.monotonic()
time.time = lambda: now + time.monotonic() - began
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
clock = iter(range(1_748_736_000, 2_000_000_000, 60))  # from June 2025, a minute for each command


def command(program, home, *arguments, now=None):
    package = {"tonewheel": "tonewheel.device", "tonewheel-sync": "tonewheel.sync"}[program]
    words = [now or next(clock), package, "--json", "--home", home, *arguments]
    return [sys.executable, "-c", LAUNCH, *map(str, words)]


def run(*arguments, stdin="", now=None):
    output = subprocess.check_output(command(*arguments, now=now), input=stdin, text=True)
    return [json.loads(line) for line in output.splitlines()]


def play(home, *lines, now=None):
    options = ["--output", "null", "--input", "stdin"]
    events = run("tonewheel", home, "play", *options, stdin="\n".join(lines) + "\n", now=now)
    assert not [event for event in events if event["event"] == "refused"], events


def write_song(path, style, seed, seconds=5, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = synthesise(STYLES[style], seed, seconds, 22_050).astype("<f4").mean(axis=1)
    source = ["-f", "f32le", "-ar", "22050", "-i", "-"]
    metadata = [word for name, value in tags.items() for word in ("-metadata", f"{name}={value}")]
    encode = ["ffmpeg", "-v", "error", *source, *metadata, "-ar", "8000", "-b:a", "12k", path]
    subprocess.run(encode, input=samples.tobytes(), check=True)


def write_music():
    for style, artist in enumerate(BANDS):
        album = f"{artist} Live"
        folder = MUSIC / artist / album
        for number in range(1, 5 if style < 3 else 4):
            title, suffix = next(TITLES), ".opus" if style == 1 else ".mp3"
            tags = {"artist": artist, "album": album, "title": title, "track": number}
            write_song(folder / f"{number:02} {title}{suffix}", style, number, **tags)
        Image.new("RGB", (300, 300), (60 * style, 90, 160)).save(folder / "cover.jpg")
    write_song(MUSIC / "Suite" / "suite.mp3", 4, 1, seconds=6)
    (MUSIC / "Suite" / "suite.cue").write_text(
        'PERFORMER "Static Bloom"\nTITLE "Suite"\nFILE "suite.mp3" MP3\n'
        'TRACK 01 AUDIO\nTITLE "Thaw"\nINDEX 01 00:00:00\n'
        'TRACK 02 AUDIO\nTITLE "Updraft"\nINDEX 01 00:03:00\n'
    )
    shutil.copy(song("Signal"), MUSIC / "copy of Signal.mp3")
    (MUSIC / "broken.mp3").write_text("This is no music.\n" * 50)
    (MUSIC / "running.m3u").write_text(f"{song('Mango').relative_to(MUSIC)}\n")
    write_song(HOME / "music" / "Vesper.mp3", 5, 1, artist="Cold Relay", title="Vesper")


def song(title):
    return next(MUSIC.glob(f"*/*/*{title}.*"))


def import_lines(*arguments, lines):
    file = TOP / "import.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    run(*arguments, "import", file)
    file.unlink()


def fill_home():
    (HOME / "settings.toml").write_text("[play]\nstart_volume = 55\n\n[sync]\nexplore = 0.2\n")
    run("tonewheel", HOME, "scan", MUSIC)
    pages = [
        {
            "artist": artist,
            "url": f"https://example.org/{number}",
            "text": f"{artist} is a {style} band, known for {style}. They toured with Grave Anvil.",
        }
        for number, (artist, style) in enumerate(
            [*BANDS.items(), ("Iron Vulture", "thrash metal"), ("Blue Lantern", "hard bop")]
        )
    ]
    import_lines("tonewheel-sync", HOME, "artists", lines=pages)
    listens = [
        {"path": str(song("Harbinger")), "outcome": "finished", "time": 1_740_000_000},
        {"path": str(song("Nectar")), "outcome": "skipped"},
    ]
    import_lines("tonewheel", HOME, "history", lines=listens)
    play(HOME, "goto Ember", "like", "wait 6", "goto Pebble", "ban", "goto Orchard", "ban", "undo")
    play(HOME, "goto Quartz", "ban", "unban Quartz", "goto Granite", "like", "undo")
    play(HOME, "goto Relay", "seek 0", "wait 2")
    song("Harbinger").unlink()
    run("tonewheel", HOME, "scan")


def label_files():
    """Returns each file's path and digest from before."""
    files = filter(Path.is_file, MUSIC.rglob("*"))
    before = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    run("tonewheel", HOME, "tag", "--write", MUSIC / "Grave Anvil")
    run("tonewheel", HOME, "tag", "--write", "--into", "name", MUSIC / "Null Vector")
    return before


def fill_card():
    run("tonewheel-sync", HOME, "pin", "Thaw")
    run("tonewheel-sync", HOME, "pin", MUSIC / "running.m3u")
    run("tonewheel-sync", HOME, "run", CARD, "--tracks", 10, "--name", "kitchen")
    run("tonewheel-sync", HOME, "pin", "--album", "Café Minuit Live", "--player", "kitchen")
    run("tonewheel-sync", HOME, "run", CARD)
    play(CARD, "goto Indigo", "like", "wait 6")
    play(CARD, "goto Mango", "wait 6", "goto Juniper", "ban", now=1000)  # with no clock
    write_song(CARD / "music" / "Mine" / "Willow.mp3", 5, 2, artist="Phase Garden", title="Willow")
    pull_once()
    run("tonewheel-sync", HOME, "run", CARD)
    # Home has not heard of these.
    play(CARD, "goto Kestrel", "like", "goto Lantern", "like", "undo")
    play(CARD, "goto Thaw", "like", "goto Ember", "seek 0", "wait 2", now=1000)


def pull_once():
    (made,) = run("tonewheel-sync", HOME, "pair")
    serve = command("tonewheel-sync", HOME, "serve", "--port", 0, "--sync-port", 0)
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"https://[\d.:]+", server.stdout.readline())[0]
            run("tonewheel", CARD, "pull", url, "--code", made["code"])
        finally:
            server.terminate()
    (HOME / "kept" / "lan.pem").unlink()  # a private key


def record():
    """What the commands that only read have to say."""
    both = ["status", "wheel", "regions", "duplicates", "history", "history --liked",
            "history --banned", "similar Ember", "related Grave Anvil"]  # fmt: skip
    asked = [f"{home} tonewheel {words}" for home in ("home", "card") for words in both]
    asked += [f"home tonewheel-sync {words}" for words in ("players", "pin", "artist --all")]
    asked += ["home tonewheel-sync artist --term toured", "home tonewheel tag --undo"]
    printed = {}
    for line in asked:
        home, program, *words = line.split()
        printed[line] = run(program, TOP / home, *words)
    return printed


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(archive):
    version = subprocess.check_output(command("tonewheel", HOME, "--version"), text=True)
    assert "0.1.0" in version, version
    subprocess.run(["mount", "-t", "tmpfs", "none", TOP.parent], check=True)
    socket.sethostname("fixture")
    write_music()
    fill_home()
    unlabelled = label_files()
    fill_card()
    facts = {"printed": record(), "unlabelled": unlabelled}
    (TOP / "facts.json").write_text(json.dumps(facts, indent=1))
    with tarfile.open(archive, "w:xz") as tar:
        for name in sorted(os.listdir(TOP)):
            tar.add(TOP / name, name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
