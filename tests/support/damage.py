"""What a power cut, fsck or a worn card does to a file."""

import os

FAULTS = ("missing", "empty", "noise", "cut short", "a bad page", "a torn end", "a blank sector")
_PAGE = 4096


def damage(path, fault):
    if fault == "missing":
        path.unlink()
    elif fault == "empty":
        os.truncate(path, 0)
    elif fault == "noise":
        path.write_bytes(b"ruined" * 1000)
    elif fault == "cut short":
        os.truncate(path, path.stat().st_size // 2)
    elif fault == "a torn end":
        os.truncate(path, path.stat().st_size - 100)
    elif fault == "a blank sector":
        with open(path, "r+b") as file:
            file.seek(-512, os.SEEK_END)
            file.write(bytes(512))
    else:
        assert fault == "a bad page"
        with open(path, "r+b") as file:
            file.seek(path.stat().st_size // _PAGE // 2 * _PAGE)
            file.write(b"\xff" * 2 * _PAGE)
