"""The ways in which fetching fails. A message may name a host, but never a whole address,
which can hold a key."""


class FetchError(Exception):
    """This didn't work now, and may next time."""


class FetchRefused(FetchError):
    """Asking again won't help: too large, forbidden, or not what was asked for."""


class Malformed(FetchError):
    def __init__(self) -> None:
        super().__init__("the reply has an unexpected form")


class HostUnreachable(FetchError):
    """No connection could be made."""


class ServiceDown(Exception):
    """One service is left alone for the rest of the run."""


class OutOfTime(Exception):
    """The run has used the time that it was given."""
