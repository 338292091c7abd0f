"""Failures that a user can understand and mend, and how to tell them from bugs.

Only a fault of the data may be remembered, and only until the code that judged it changes.
"""

import errno
import os
import sys
from functools import cache
from pathlib import Path

EXTRAS = {
    "pi": ("evdev", "gpiozero"),
    "mpd": ("mpd",),
    "home": (
        *("PIL", "certifi", "cheroot", "cryptography", "flask", "huggingface_hub", "lxml", "onnx"),
        *("onnxruntime", "protego", "rapidfuzz", "sklearn", "trafilatura", "urllib3", "werkzeug"),
    ),
}
"""The modules that each extra provides."""

_PARSERS = ("av", "base64", "mutagen", "soundfile")
_MISUSE = (TypeError, AttributeError, NameError, ImportError)
_PASSING = (
    *(errno.EACCES, errno.EAGAIN, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENODEV),
    *(errno.ENOENT, errno.ENOMEM, errno.ENOTCONN, errno.ESTALE, errno.ETIMEDOUT),
)


class TonewheelError(Exception):
    """Its message names the cause and, where there is one, the cure."""


class UnreadableAudio(TonewheelError):
    """One file can't be decoded. The message is the reason, without the path."""


class NewerFormat(TonewheelError):
    def __init__(self, path: object, found: int, known: int) -> None:
        super().__init__(
            f"{path} was written by a newer Tonewheel (format {found}; this one reads {known}). "
            "Upgrade Tonewheel."
        )


def explain(error: TonewheelError | OSError) -> str:
    """For a person: the system's errors by file and cause, without their numbers."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    named = isinstance(error.filename, str | bytes | os.PathLike)
    return f"{os.fsdecode(error.filename)}: {error.strerror}" if named else error.strerror


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """The extra that provides the module. None for a part of a package that is installed."""
    package = (error.name or "").partition(".")[0]
    if sys.modules.get(package):
        return None
    return next((extra for extra, modules in EXTRAS.items() if package in modules), None)


def diagnose(error: Exception) -> tuple[str, bool]:
    """Why reading a file failed, and whether the file's content is to blame."""
    cause: BaseException | None = error
    while cause:  # libraries, and our decoders, wrap the system's errors in their own
        if isinstance(cause, MemoryError):
            return "out of memory, which is no fault of the file", False
        if isinstance(cause, OSError) and (cause is error or cause.errno in _PASSING):
            return cause.strerror or str(cause), False
        cause = cause.__context__
    if isinstance(error, TonewheelError):
        return str(error), True
    # Decoders and tag readers raise nearly anything on a damaged file.
    if _origin(error)[1] in _PARSERS and not isinstance(error, _MISUSE):
        return f"the file is damaged ({type(error).__name__}: {error})", True
    return own_fault(error), False


def is_passing(error: Exception) -> bool:
    """Whether a library's error wraps one of the system's that another try may not meet."""
    return isinstance(error.__context__, OSError) and error.__context__.errno in _PASSING


def own_fault(error: Exception) -> str:
    """One line on an exception that nothing expected, with what a bug report needs."""
    if isinstance(error, MemoryError):
        return "out of memory"
    what = " ".join(f"{type(error).__name__}: {error}".split())
    return f"a bug in Tonewheel stopped this ({what}, at {_origin(error)[0]})"


def _origin(error: Exception) -> tuple[str, str]:
    """The last line of ours that ran, and the package that it had called, if any."""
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
def code_stamp(*folders: str) -> int:
    """A checksum of the source under these folders of the package, such as "sync/fetch".

    It tells an upgrade, which the version number doesn't in a checkout.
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
