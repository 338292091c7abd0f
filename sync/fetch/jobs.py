"""Doing only what is new or stale, and letting one failure cost only its own job."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tonewheel.device.errors import TonewheelError
from tonewheel.device.faults import code_stamp, own_fault
from tonewheel.sync.fetch.failures import Failed, OutOfTime, ServiceDown
from tonewheel.sync.fetch.ledger import DAY, Entry, Ledger
from tonewheel.sync.fetch.pace import Clock

_RETRY_DAYS = 30


class Problem(NamedTuple):
    subject: str
    reason: str


@dataclass
class Jobs:
    ledger: Ledger
    clock: Clock
    days: int
    """How long an answer holds."""
    again: bool = False
    problems: list[Problem] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)
    """How many jobs of each kind brought something in this run."""

    def answer(
        self,
        subject: str,
        job: str,
        question: object,
        work: Callable[[], Any],
        *,
        label: str,
        lasting: Callable[[Any], bool] = bool,
    ) -> Any:
        """What `work` returns, from the ledger if it is fresh and for the same `question`.

        An answer that isn't `lasting` is asked for again sooner. If the work fails, an earlier
        answer to the question stands in, or None.
        """
        digest = hashlib.sha256(json.dumps(question).encode()).hexdigest()[:16]
        entry = self.ledger.entry(subject, job)
        known = entry.question == digest
        earlier = entry.answer if known else None
        failure = self.ledger.entry(subject, f"{job} failed")
        attempt = f"{digest} {code_stamp('sync/fetch')}"  # an upgrade may mend a failure
        now = self.clock.time()
        is_fresh = known and entry.seconds_left(now)
        is_resting = failure.question == attempt and failure.seconds_left(now)
        if (is_fresh or is_resting) and not self.again:
            return earlier
        try:
            answer = work()
        except ServiceDown:
            return earlier
        except Failed as error:
            self.problems.append(Problem(label, f"{job}: {error}"))
            # Jobs that always fail must not come first in every run, and get a service given up.
            before = failure.answer or 0
            days = min(2**before - 1, _RETRY_DAYS)
            self._record(subject, f"{job} failed", attempt, min(before + 1, 9), days)
            return earlier
        except (OutOfTime, TonewheelError, OSError, ImportError):
            raise  # every other job would meet these too
        except Exception as error:
            self.problems.append(Problem(label, f"{job}: {own_fault(error)}"))
            return earlier
        if failure.answer:
            self._record(subject, f"{job} failed", attempt, 0, days=0)
        self.found[job] += lasting(answer)
        days = self.days if lasting(answer) else min(self.days, _RETRY_DAYS)
        self._record(subject, job, digest, answer, days)
        return answer

    def _record(self, subject: str, job: str, question: str, answer: Any, days: int) -> None:
        now = self.clock.time()
        self.ledger.put(subject, job, Entry(question, answer, now, now + days * DAY))
