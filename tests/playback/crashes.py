"""What a power cut would do: kill the player, or read the order of its system calls."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from tests.playback.players import Running, of_kind, script
from tests.support.commands import TONEWHEEL
from tests.support.needs import program
from tonewheel.device.history.log import History
from tonewheel.device.playback.state import load_resume

_MOVES = ("wait 3; next", "like; turn 7; wait 12", "seek 0; wait 70", "ban; unban", "pause; pause")
_CALL = re.compile(r"\d+ +(\w+)\((?:\d+<([^>]*)>)?(.*)")


def kill_during_play(home, chance):
    """The number of events that the player had called logged, and what is wrong afterwards."""
    if not load_resume(home):  # the kill may come before the first one is written
        script("next", "--home", home.path)
    with History(home) as history:
        before = history.count()
    player = Running("--home", home.path)
    player.send(";".join(chance.choices(_MOVES, k=300)))
    player.expect("logged")
    time.sleep(chance.uniform(0, 0.1))
    player.close()

    faults = [f"{path} is damaged" for path in home.path.glob("*/*.db") if _is_damaged(path, home)]
    logged = [(event["track"], event["kind"]) for event in of_kind(player.events, "logged")]
    with History(home) as history:
        stored = [(event.track, event.kind) for event in history.everything()][before:]
    if stored[: len(logged)] != logged:
        faults.append(f"logged {logged}, but stored {stored}")
    if not load_resume(home):
        faults.append("the resume point is lost")
    return len(logged), faults


def _is_damaged(path, home):
    # Those that the player writes are checked in full. The others may be large.
    check = "integrity_check" if path.name == "history.db" else "schema_version"
    try:
        with closing(sqlite3.connect(path)) as database:
            (answer,) = database.execute(f"PRAGMA {check}").fetchone()
    except sqlite3.DatabaseError:
        return True
    return isinstance(answer, str) and answer != "ok"


def durability_faults(home, trace):
    """The number of promises made in a traced run, and those made before the disk kept them.

    A promise is a "logged" event, or a rename that puts a new file in an old one's place.
    """
    calls = "trace=write,pwrite64,fsync,fdatasync,rename,renameat,renameat2"
    traced = [program("strace"), "-fy", "-s", "40", "-e", calls, "-o", str(trace), *TONEWHEEL]
    script(";".join(_MOVES), "--home", home.path, program=traced)
    unsynced, promises, faults = set(), 0, []
    log_is_fresh = False
    for match in filter(None, map(_CALL.match, trace.read_text().splitlines())):
        call, file, rest = match.groups()
        if call.endswith("sync"):
            log_is_fresh |= file in unsynced and file.endswith("history.db-wal")
            unsynced.discard(file)
        elif call.startswith("rename"):
            source, target = re.findall(r'"([^"]*)"', rest)
            promises += 1
            faults += [f"{target} was renamed before its fsync"] * (source in unsynced)
            unsynced.add(str(Path(target).parent))
        elif file.startswith(str(home.kept)) and not file.endswith("-shm"):
            faults += ["resume.json was written in place"] * file.endswith("resume.json")
            unsynced.add(file)
        elif r"\"logged\"" in rest:
            promises += 1
            synced = log_is_fresh and f"{home.kept}/history.db-wal" not in unsynced
            faults += ["an event was called logged before its fsync"] * (not synced)
    return promises, faults + [f"{file} was never synced" for file in unsynced]
