"""One line of the listening log."""

from typing import Literal, NamedTuple, get_args

Outcome = Literal["finished", "skipped", "stopped"]
Verdict = Literal["like", "ban", "unban"]
Kind = Outcome | Verdict

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class Event(NamedTuple):
    run: int
    """Random for each run of a program, and below 2**53 so that JSON carries it exactly."""
    sequence: int
    """With `run`, the event's identity in every log that it reaches."""
    rank: int
    """Its place in the log: above all that happened before its player's last sync.

    A hybrid logical clock (Kulkarni et al., 2014): Unix milliseconds where those are known and
    high enough, else one more than the highest so far.
    """
    track: int
    kind: Kind
    seconds: float | None = None
    """Heard. None for a verdict, or where an imported log doesn't say."""
    time: float | None = None
    """Unix time. None if the clock was absent or wrong, until a sync estimates it."""
    undone: bool = False
