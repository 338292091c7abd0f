"""The log of requests, which caches their answers and keeps to each service's rate limit."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, Protocol

from tonewheel.device.errors import TonewheelError, code_checksum, describe_bug
from tonewheel.device.storage.database import Database
from tonewheel.sync.fetch.transport import FetchError, Reply

DAY = 86_400
_RETRY_DAYS = 30


class ServiceDown(Exception):
    """A service has been given up for the rest of the run."""


class OutOfTime(Exception):
    """The run has used the time that it was given."""


class RequestRecord(NamedTuple):
    question: str
    """A hash of all that the answer depends on."""
    answer: Any
    since: float
    until: float

    def seconds_left(self, now: float) -> float:
        """The time until it expires. An entry from the future had a wrong clock, and has none."""
        return max(self.until - now, 0) if self.since <= now else 0


class RequestLog(Database):
    FILE = "derived/fetch.db"
    MIGRATIONS = (
        """
        CREATE TABLE entries (
            subject TEXT, job TEXT, question TEXT NOT NULL, answer TEXT NOT NULL,
            since REAL NOT NULL, until REAL NOT NULL, PRIMARY KEY (subject, job)
        ) WITHOUT ROWID
        """,
    )

    def entry(self, subject: str, job: str) -> RequestRecord:
        """Return the stored entry, or an expired one if there is none."""
        sql = "SELECT question, answer, since, until FROM entries WHERE subject = ? AND job = ?"
        for question, answer, since, until in list(self.rows(sql, [subject, job])):
            return RequestRecord(question, json.loads(answer), since, until)
        return RequestRecord("", None, 0, 0)

    def put(self, subject: str, job: str, entry: RequestRecord) -> None:
        row = [subject, job, entry.question, json.dumps(entry.answer), entry.since, entry.until]
        self.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)

    def forget(self, subject: str) -> None:
        self.execute("DELETE FROM entries WHERE subject = ?", [subject])


class Clock(Protocol):
    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class RateLimiter:
    def __init__(self, log: RequestLog, clock: Clock, seconds: float) -> None:
        """`seconds` is the time that the whole run may take."""
        self._log = log
        self._clock = clock
        self._end = clock.time() + seconds

    def remaining(self, account: str) -> float:
        """Seconds until `account` may be asked again."""
        return self._log.entry(account, "pause").seconds_left(self._clock.time())

    def wait(self, account: str) -> None:
        seconds = self.remaining(account)
        self.check_time(seconds)
        self._clock.sleep(seconds)

    def check_time(self, needed: float = 0) -> None:
        if self._clock.time() + needed > self._end:
            raise OutOfTime

    def pause(self, account: str, seconds: float) -> None:
        """Hold back requests to `account` for at least `seconds`."""
        if seconds > self.remaining(account):
            now = self._clock.time()
            self._log.put(account, "pause", RequestRecord("", None, now, now + seconds))

    def apply_retry_after(self, account: str, reply: Reply) -> None:
        """Pause for as long as Retry-After says, in seconds or as a date, up to a week."""
        asked = reply.headers.get("Retry-After", "")
        try:
            date = parsedate_tz(asked)
            seconds = mktime_tz(date) - self._clock.time() if date else float(asked)
        except (ValueError, OverflowError):
            return
        self.pause(account, min(seconds, 7 * DAY))


class Problem(NamedTuple):
    subject: str
    reason: str


@dataclass
class Jobs:
    log: RequestLog
    clock: Clock
    days: int
    """How long an answer stays valid."""
    again: bool = False
    problems: list[Problem] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)
    """How many jobs of each kind brought something in this run."""

    def run(
        self,
        subject: str,
        job: str,
        question: object,
        work: Callable[[], Any],
        *,
        label: str,
        is_found: Callable[[Any], bool] = bool,
    ) -> Any:
        """Return what `work` returns, or the logged answer to `question` if it hasn't expired.

        An answer that fails `is_found` expires sooner. If the work fails, this returns the earlier
        answer to the question, or None.
        """
        digest = hashlib.sha256(json.dumps(question).encode()).hexdigest()[:16]
        entry = self.log.entry(subject, job)
        known = entry.question == digest
        earlier = entry.answer if known else None
        failure = self.log.entry(subject, f"{job} failed")
        attempt = f"{digest} {code_checksum('sync/fetch')}"  # an upgrade may mend a failure
        now = self.clock.time()
        is_fresh = known and entry.seconds_left(now)
        is_backing_off = failure.question == attempt and failure.seconds_left(now)
        if (is_fresh or is_backing_off) and not self.again:
            return earlier
        try:
            answer = work()
        except ServiceDown:
            return earlier
        except FetchError as error:
            self.problems.append(Problem(label, f"{job}: {error}"))
            # Back off, or jobs that always fail would make every run give up the service.
            before = failure.answer or 0
            days = min(2**before - 1, _RETRY_DAYS)
            self._record(subject, f"{job} failed", attempt, min(before + 1, 9), days)
            return earlier
        except (OutOfTime, TonewheelError, OSError, ImportError):
            raise  # every other job would meet these too
        except Exception as error:
            self.problems.append(Problem(label, f"{job}: {describe_bug(error)}"))
            return earlier
        if failure.answer:
            self._record(subject, f"{job} failed", attempt, 0, days=0)
        self.found[job] += is_found(answer)
        days = self.days if is_found(answer) else min(self.days, _RETRY_DAYS)
        self._record(subject, job, digest, answer, days)
        return answer

    def _record(self, subject: str, job: str, question: str, answer: Any, days: int) -> None:
        now = self.clock.time()
        self.log.put(subject, job, RequestRecord(question, answer, now, now + days * DAY))
