"""Run the real commands, as a user would."""

import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

from tests.support import needs, warm

TONEWHEEL = [sys.executable, "-m", "tonewheel.device"]
TONEWHEEL_SYNC = [sys.executable, "-m", "tonewheel.sync"]
SILENTLY = ("--output", "null", "--input", "stdin")


def run(*arguments, program=TONEWHEEL, stdin="", status=0, **options):
    """Every run is also a check of the exit status, and that no traceback shows."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with warm.Popen([*program, *map(str, arguments)], text=True, **pipes, **options) as process:
        try:
            output = process.communicate(stdin)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(process.args, process.returncode, *output)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def records(*arguments, **options):
    """The lines that a command prints under --json."""
    return [json.loads(line) for line in run("--json", *arguments, **options).stdout.splitlines()]


def starting_with(code, folder):
    """An environment in which every Python process, scan workers too, first runs `code`."""
    (folder / "sitecustomize.py").write_text(code)
    paths = filter(None, (str(folder), os.environ.get("PYTHONPATH")))
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def with_own_mounts(line):
    """The start of a command that first runs a shell's `line`, which may mount what it likes."""
    unshare = [needs.program("unshare"), "--map-root-user", "--mount"]
    if subprocess.call([*unshare, "true"]):
        needs.lacking("needs mount namespaces")
    return [*unshare, "sh", "-ec", f'{line}; exec "$@"', "sh"]


def with_read_only(folder):
    return with_own_mounts(shlex.join(["mount", "--bind", "-o", "ro", str(folder), str(folder)]))


def at_a_terminal(command, typed="", env=None):
    """Run a command with a controlling terminal, as a shell would, and return what it showed."""
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    login = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    process = subprocess.Popen([sys.executable, "-c", login, *command], stdin=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, suppress(OSError):  # Linux ends it with EIO
        while block := terminal.read(4096):
            shown += block
    assert process.wait() == 0, shown
    return shown.decode()
