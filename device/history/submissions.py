"""The record of which listens have gone to ListenBrainz, and of imported ones that must not go."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tonewheel.device.storage.database import Database

EventId = tuple[int, int]


class Listen(NamedTuple):
    id: EventId
    record: Mapping[str, Any]
    rejections: int = 0


class SubmissionStore(Database):
    """The listens that were handled. One that the server has yet to confirm keeps its record.

    It is sent again exactly as it was, whatever has happened to its tags, so that the server can
    recognise it.
    """

    FILE = "kept/submissions.db"
    MIGRATIONS = (
        """
        CREATE TABLE listens (
            run INTEGER, sequence INTEGER, record TEXT, rejections INTEGER NOT NULL,
            PRIMARY KEY (run, sequence)
        ) WITHOUT ROWID
        """,
    )

    def done(self, ids: Sequence[EventId]) -> set[EventId]:
        """Return those of `ids` that are not to be sent any more."""
        sql = """
            SELECT run, sequence FROM json_each(?) CROSS JOIN listens
            ON (run, sequence) = (json_extract(value, '$[0]'), json_extract(value, '$[1]'))
            WHERE record IS NULL
        """
        return set(self.rows(sql, [json.dumps(ids)]))

    def begun(self) -> dict[EventId, Listen]:
        rows = self.rows("SELECT run, sequence, record, rejections FROM listens WHERE record > ''")
        return {row[:2]: Listen(row[:2], json.loads(row[2]), row[3]) for row in rows}

    def begin(self, listens: Iterable[Listen]) -> None:
        self._put((*each.id, json.dumps(each.record), each.rejections) for each in listens)

    def finish(self, ids: Iterable[EventId]) -> None:
        self._put((*id, None, 0) for id in ids)

    def _put(self, rows: Iterable[Sequence[object]]) -> None:
        self.execute_many("INSERT OR REPLACE INTO listens VALUES (?, ?, ?, ?)", rows)
