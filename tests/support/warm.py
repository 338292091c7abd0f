"""Fork commands and scan workers from a server that has imported everything already.

Imports take longer than most of the tests' commands. A forked command is still a process of its
own, with its own arguments, environment, folder, streams and exit status. Whatever a fork can't
give, such as another PYTHONPATH or locale, starts a new Python. So do tests marked `cold`.
"""

import gc
import itertools
import multiprocessing
import os
import pkgutil
import random
import re
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import SimpleNamespace

from tests.support.waiting import stretch_timeouts
from tonewheel.device.scan import background, workers

_PROGRAMS = re.compile(r"(-P )?-m tonewheel\.|-P -c from tonewheel\S+ import serve")
_OPTIONS = {"stdin", "stdout", "stderr", "text", "cwd", "env", "start_new_session"}
_READ_AT_START = re.compile(r"PYTHON(?!DONTWRITE)|LC_|LANG|LD_")
_NOT_PRELOADED = re.compile(r"__main__|inputs\.(pins|input_devices)|sync\.(learned|web)")
_LAZY_LIBRARIES = ("charset_normalizer", "platformdirs", "psutil", "sqlite_utils", "tomllib")
_FIRST_ENVIRONMENT = dict(os.environ)


class Server:
    """It starts when it is first needed, and ends with the process that started it."""

    def __init__(self):
        self.is_enabled, self.address = False, None
        self._starting = threading.Lock()

    def enable(self):
        """From now on, `Popen` forks where it can, and scans use it. Only Linux forks safely."""
        self.is_enabled = sys.platform == "linux"
        for module in (workers, background):
            module.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": Popen})

    def connect(self, streams):
        with self._starting:
            self.address = self.address or self._start()
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(self.address)
            socket.send_fds(link, [b"."], streams)
            return Connection(link.detach())

    def _start(self):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        address = f"{self._folder.name}/socket"
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-m", __name__, str(listener.fileno())],
                cwd=Path(__file__).parents[2],
                # A scan's workers need these settings, which a process reads only as it starts.
                env=_FIRST_ENVIRONMENT | workers._ENVIRONMENT,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
            )
        return address


server = Server()


class Popen(subprocess.Popen):
    """The server is the parent of what it forks, so it tells the exit status."""

    def __init__(self, command, **options):
        self._server, self._waiting = None, threading.Lock()
        self._is_leader = options.get("start_new_session", False)
        self._is_forked = _can_fork(list(map(os.fsdecode, command)), options)
        super().__init__(command, **options)

    def _execute_child(self, *arguments):
        if not self._is_forked:
            super()._execute_child(*arguments)
            return
        command, folder, environment, pipes = arguments[0], *arguments[5:7], arguments[10:16]
        streams = [own if end < 0 else end for own, end in enumerate(pipes[n] for n in (0, 3, 5))]
        environment = dict(os.environ if environment is None else environment)
        self._server = server.connect(streams)
        words = list(map(os.fsdecode, command[2 if command[1] == "-P" else 1 :]))
        self._server.send((words, os.path.abspath(folder or "."), environment, self._is_leader))
        self.pid = self._server.recv()
        self._close_pipe_fds(*pipes)

    def poll(self):
        if not self._is_forked:
            return super().poll()
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)
        return None

    def wait(self, timeout=None):
        if not self._is_forked:
            return super().wait(timeout)
        # One thread may poll while another waits, and the status comes only once.
        if self._waiting.acquire(timeout=-1 if timeout is None else max(timeout, 0)):
            try:
                if self.returncode is None and self._server.poll(timeout):
                    with self._server:
                        self.returncode = self._server.recv()
            finally:
                self._waiting.release()
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _can_fork(command, options):
    def at_start(environment):
        return {name: value for name, value in environment.items() if _READ_AT_START.match(name)}

    return bool(
        server.is_enabled
        and command[0] == sys.executable
        and _PROGRAMS.match(" ".join(command[1:]))
        and options.keys() <= _OPTIONS
        and at_start(options.get("env") or os.environ) == at_start(_FIRST_ENVIRONMENT)
    )


def _preload(name):
    module = import_module(name)
    for found in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
        if not _NOT_PRELOADED.search(found.name):
            _preload(found.name)


def _serve(listener):
    for name in ("tonewheel.device", "tonewheel.sync"):
        _preload(name)
    for name in _LAZY_LIBRARIES:
        import_module(name)
    stretch_timeouts()
    server.enable()
    server.address = listener.getsockname()
    gc.freeze()
    running = {}
    while 0 not in (ready := wait([0, listener, *running])):
        for each in ready:
            if each is listener:
                process, client = _fork(listener.accept()[0])
                running[process.sentinel] = process, client
            else:
                process, client = running.pop(each)
                process.join()
                with client, suppress(OSError):
                    client.send(process.exitcode)
    for process, _ in running.values():
        process.kill()


def _fork(link):
    streams = socket.recv_fds(link, 1, 3)[1]
    client = Connection(link.detach())
    process = multiprocessing.get_context("fork").Process(
        target=_run, args=[streams, *client.recv()]
    )
    process.start()
    for stream in streams:
        os.close(stream)
    client.send(process.pid)
    return process, client


def _run(streams, arguments, folder, environment, is_leader):
    if is_leader:
        os.setsid()
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        like = getattr(sys, f"__{name}__")
        buffering = 1 if name == "stderr" else -1
        stream = open(number, like.mode, buffering, like.encoding, like.errors, "\n", False)  # noqa: SIM115
        setattr(sys, name, stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    _seed_shuffles()
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            if not hasattr(sys.modules[sys.argv[0]], "__path__"):
                del sys.modules[sys.argv[0]]  # or runpy warns that it runs a second time
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            exec(arguments[-1], {})
    finally:
        gc.collect()  # closes databases and files, as Python's own exit does


def _seed_shuffles():
    """So that a test of a shuffle passes or fails the same way every time."""
    seeds = itertools.count()
    import_module("tonewheel.device.wheel.onward").random = SimpleNamespace(
        Random=lambda seed: random.Random(next(seeds) if seed is None else seed)
    )


if __name__ == "__main__":
    del sys.path[0]  # the checkout, whose folders no command may import
    _serve(socket.socket(fileno=int(sys.argv[1])))
