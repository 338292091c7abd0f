"""Failures that a user can understand and mend, and how to tell them from bugs.

A failure is stored only if the file's content caused it, and only until the next upgrade.
"""

import errno
import os
import sys
from functools import cache
from pathlib import Path

EXTRAS = {
    "pi": ("evdev", "gpiozero", "zeroconf"),
    "mpd": ("mpd",),
    "home": (
        *("PIL", "certifi", "cheroot", "cryptography", "flask", "huggingface_hub", "lxml"),
        *("mediafile", "onnx", "onnxruntime", "protego", "rapidfuzz", "sklearn", "tomlkit"),
        *("trafilatura", "urllib3", "werkzeug", "zeroconf"),
    ),
    "remote": ("PIL", "cheroot", "flask", "rapidfuzz", "werkzeug"),
}
"""The modules that each extra provides."""

HOW_TO_REPAIR = "with fsck or a disk utility"

_PARSERS = ("av", "base64", "mutagen", "soundfile")
_BUGS = (TypeError, AttributeError, NameError, ImportError)
_TRANSIENT = (
    *(errno.EACCES, errno.EAGAIN, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENODEV),
    *(errno.ENOENT, errno.ENOMEM, errno.ENOTCONN, errno.ESTALE, errno.ETIMEDOUT),
)


class TonewheelError(Exception):
    """An error for the user. Its message names the cause and, if there is one, the remedy."""


class UnreadableAudio(TonewheelError):
    """One file can't be decoded. The message is the reason, without the path."""


class UnusableFile(TonewheelError):
    """An input file can't be used. `problem` is the message without the path."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}")
        self.problem = problem


class NewerFormat(TonewheelError):
    def __init__(self, path: object, found: int, known: int) -> None:
        super().__init__(
            f"{path} was written by a newer Tonewheel (format {found}; this one reads {known}). "
            "Upgrade Tonewheel."
        )


def explain(error: TonewheelError | OSError) -> str:
    """Return the message to show. A system error gives its file and cause, without its number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    named = isinstance(error.filename, str | bytes | os.PathLike)
    text = f"{os.fsdecode(error.filename)}: {error.strerror}" if named else error.strerror
    if error.errno == errno.EROFS:  # Linux makes a FAT card read-only when it meets damage
        text += f". If that is a card that was pulled, repair it {HOW_TO_REPAIR}."
    return text


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """Return the extra that provides the missing module, or None if its package is installed."""
    package = (error.name or "").partition(".")[0]
    if sys.modules.get(package):
        return None
    return next((extra for extra, modules in EXTRAS.items() if package in modules), None)


def has_extra(extra: str) -> bool:
    """Whether all of an extra's modules are installed. None of them is imported."""
    from importlib.util import find_spec

    return all(map(find_spec, EXTRAS[extra]))


def diagnose(error: Exception) -> tuple[str, bool]:
    """Return why reading a file failed, and whether the file's content is to blame."""
    cause: BaseException | None = error
    while cause:  # libraries, and our decoders, wrap the system's errors in their own
        if isinstance(cause, MemoryError):
            return "out of memory, which is no fault of the file", False
        if isinstance(cause, OSError) and (cause is error or cause.errno in _TRANSIENT):
            return cause.strerror or str(cause), False
        cause = cause.__context__
    if isinstance(error, TonewheelError):
        return str(error), True
    # Decoders and tag readers raise nearly anything on a damaged file.
    if _origin(error)[1] in _PARSERS and not isinstance(error, _BUGS):
        return f"the file is damaged ({type(error).__name__}: {error})", True
    return describe_bug(error), False


def describe_bug(error: Exception) -> str:
    """Describe an unexpected exception in one line, with what a bug report needs."""
    if isinstance(error, MemoryError):
        return "out of memory"
    what = " ".join(f"{type(error).__name__}: {error}".split())
    return f"a bug in Tonewheel stopped this ({what}, at {_origin(error)[0]})"


def _origin(error: Exception) -> tuple[str, str]:
    """Return the last line of ours that ran, and the package that it had called, if any."""
    line, called = "", ""
    step = error.__traceback__
    while step:
        module = step.tb_frame.f_globals.get("__name__", "")
        if module.startswith("tonewheel."):
            line, called = f"{module}:{step.tb_lineno}", ""
        else:
            called = called or module.partition(".")[0]
        step = step.tb_next
    return line, called


@cache
def code_checksum(*folders: str) -> int:
    """Return a checksum of the source under these folders of the package, such as "sync/fetch".

    It changes with every upgrade, even in a checkout whose version number stays the same.
    """
    import zlib

    checksum = 0
    for folder in folders:
        for parent, inner, names in os.walk(Path(__file__).parents[1] / folder):
            inner[:] = sorted(name for name in inner if name != "__pycache__")
            for name in sorted(name for name in names if name.endswith((".py", ".c", ".h"))):
                with open(os.path.join(parent, name), "rb", buffering=0) as file:
                    checksum = zlib.crc32(file.read(), checksum)
    return checksum + 1
