"""Run a command under strace, and replay its system calls on a disk that keeps what was synced.

A file's bytes are saved by an fsync of the file, and a folder's names by an fsync of the folder.
That also saves the folder's own name, as on Linux. Any name may reach the disk sooner.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import needs
from tests.support.commands import records

CALLS = (
    "open|openat|lseek|write|pwrite64|sendfile|copy_file_range|ftruncate|fsync|fdatasync"
    "|rename|renameat|renameat2|unlink|unlinkat|rmdir|mkdir|mkdirat"
)
_CALL = re.compile(r"\d+ +(\w+)\((.*)\) += (.*)")
_HEX = re.compile(r'[<"]((?:\\x..)*)[>"]')


@dataclass(eq=False)
class File:
    data: bytes = b""
    saved: bytes = b""


@dataclass(eq=False)
class Folder:
    names: dict = field(default_factory=dict)
    saved: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Cut:
    """What is left if the power goes at one moment: each file, and the bytes that it has then."""

    when: str
    files: dict[Path, File]
    data: dict[Path, bytes]


def traced(top, log, *arguments, program):
    """Run a command, and return its report and the Disk that holds the folder `top`."""
    disk = Disk(top)
    strace = [needs.program("strace"), "--follow-forks", "--seccomp-bpf", "--successful-only"]
    strace += ["-qq", "-y", "-xx", "-s", "10000000", "-e", f"trace=/^({CALLS})$", "-o", log]
    (report,) = records(*arguments, program=[*strace, *program])
    for call in filter(None, map(_CALL.fullmatch, log.read_text().splitlines())):
        disk.replay(call[1], call[2].split(", "), call[3])
    # A write that the model misses would pass every test unseen.
    assert _mapless(disk.unharmed()) == _mapless(Disk(top).unharmed())
    return report, disk


class Disk:
    def __init__(self, top):
        self.top, self.root = top, _read(top)
        self.cuts = []
        self._opened, self._offsets = {}, {}

    def unharmed(self):
        """Each file's bytes if the power stays on."""
        return {path: file.data for path, file in _files(self.root, "names", Path())}

    def cut(self, when, *, early_names=False):
        files = dict(_files(self.root, "names" if early_names else "saved", Path()))
        return Cut(when, files, {path: file.saved for path, file in files.items()})

    def replay(self, name, arguments, result):
        if name in ("open", "openat"):
            self._open(result, flags=arguments[2 if name == "openat" else 1])
        elif name in ("fsync", "fdatasync"):
            self._sync(_path(arguments[0]))
        elif name.startswith(("rename", "unlink", "rmdir", "mkdir")):
            self._change_name(name, *self._paths(arguments))
        else:
            self._change_data(name, arguments, int(result))

    def _find(self, path):
        node = self.root if path.is_relative_to(self.top) else None
        for part in path.relative_to(self.top).parts if node else ():
            node = node and node.names.get(part)
        return node

    def _paths(self, arguments):
        """A name may be relative to an open folder, given just before it or by way of /proc."""
        folder = Path.cwd()
        for argument in arguments:
            if argument.endswith(">"):
                folder = _path(argument)
            elif argument.startswith('"'):
                path = folder / _path(argument)
                held = re.fullmatch(r"/(?:proc/\w+|dev)/fd/(\d+)/(.*)", str(path))
                yield Path(os.path.normpath(self._opened[held[1]] / held[2] if held else path))

    def _open(self, descriptor, flags):
        path = _path(descriptor)
        if isinstance(self._find(path), Folder):
            self._opened[descriptor.partition("<")[0]] = path
        elif folder := self._find(path.parent):
            file = folder.names.setdefault(path.name, File())
            if "O_TRUNC" in flags:
                file.data = b""
            self._offsets[descriptor] = len(file.data) if "O_APPEND" in flags else 0

    def _change_data(self, name, arguments, result):
        descriptor = arguments[2 if name == "copy_file_range" else 0]
        if not isinstance(file := self._find(_path(descriptor)), File):
            return
        if name == "lseek":
            self._offsets[descriptor] = result
        elif name == "ftruncate":
            file.data = file.data[: int(arguments[1])].ljust(int(arguments[1]), b"\0")
        elif name == "pwrite64":
            _write(file, int(arguments[3]), _bytes(arguments[1])[:result])
        else:
            offset = self._offsets[descriptor]
            if name == "write":
                data = _bytes(arguments[1])
            else:  # the kernel copies a whole file
                data = _path(arguments[1 if name == "sendfile" else 0]).read_bytes()[offset:]
            _write(file, offset, data[:result])
            self._offsets[descriptor] += result

    def _change_name(self, name, path, new=None):
        if not (folder := self._find(path.parent)):
            return
        if name.startswith("mkdir"):
            folder.names[path.name] = Folder()
        elif new:
            self._find(new.parent).names[new.name] = folder.names.pop(path.name)
        else:
            del folder.names[path.name]
        self._note(name, new or path)

    def _sync(self, path):
        if isinstance(node := self._find(path), File):
            node.saved = node.data
        elif node:
            node.saved = dict(node.names)
            if parent := self._find(path.parent):
                parent.saved[path.name] = node
        if node:
            self._note("fsync", path)

    def _note(self, name, path):
        when = f"after {name} of {path.relative_to(self.top)}"
        self.cuts += [self.cut(when), self.cut(f"{when}, names first", early_names=True)]


def _read(path):
    if path.is_file():
        return File(data := path.read_bytes(), data)
    names = {child.name: _read(child) for child in path.iterdir()}
    return Folder(names, dict(names))


def _files(folder, view, path):
    for name, node in getattr(folder, view).items():
        if isinstance(node, Folder):
            yield from _files(node, view, path / name)
        else:
            yield path / name, node


def _mapless(files):
    """SQLite writes a log's index through mapped memory, and rebuilds it after a power cut."""
    return {path: data for path, data in files.items() if not path.name.endswith("-shm")}


def _write(file, offset, data):
    file.data = file.data[:offset].ljust(offset, b"\0") + data + file.data[offset + len(data) :]


def _bytes(argument):
    match = _HEX.search(argument)
    return bytes.fromhex(match[1].replace("\\x", "")) if match else b""


def _path(argument):
    return Path(os.fsdecode(_bytes(argument)))
