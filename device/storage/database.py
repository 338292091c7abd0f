"""SQLite with a format version, transactions that roll back, and errors that name the file."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tonewheel.device.errors import NewerFormat, TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.storage.files import replacing

if TYPE_CHECKING:
    import sqlite_utils

_BUSY_SECONDS = 60
_NO_ROOM = sqlite3.SQLITE_IOERR_SHMSIZE


class DamagedDatabase(TonewheelError):
    def __init__(self, path: Path, home: Home) -> None:
        cure = (
            f"Move it and its -wal and -shm files away, and copy it back from {home.backups}."
            if path.parent == home.kept
            else "It was set aside. Run 'tonewheel scan' to rebuild the analysis."
        )
        super().__init__(f"{path} is damaged. {cure}")
        self.path = path


class Database:
    """One file of a home. A subclass names it, lists its migrations and owns its SQL.

    An instance belongs to the thread that opened it.
    """

    FILE: ClassVar[str]
    """Relative to the home: under kept/ or derived/."""
    MIGRATIONS: ClassVar[Sequence[str]]
    """SQL scripts. The format version is the number applied, so a released one never changes."""

    def __init__(self, home: Home, *, write: bool = False) -> None:
        """Without `write`, nothing is created, and a file that isn't there reads as empty."""
        self.home = home
        self.path = home.path / self.FILE
        if write:
            home.make_folder(self.path.parent)
        with self._explained():
            self.connection = self._connect(write)
            self._migrate(write)
            # Derived data may lose its last commits to a power cut. Kept data may not.
            durability = "FULL" if self.path.parent == home.kept else "NORMAL"
            self.connection.execute(f"PRAGMA synchronous = {durability}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @cached_property
    def tables(self) -> "sqlite_utils.Database":
        """For inserts and upserts. Loaded on first use, since it doubles the time to start."""
        import sqlite_utils

        return sqlite_utils.Database(self.connection, execute_plugins=False)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Stream a query's rows as tuples."""
        with self._explained():
            # `yield from` would close a half-read cursor, which fails once the database is closed.
            for row in self.connection.execute(sql, parameters):  # noqa: UP028
                yield row

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        with self._explained():
            row = self.connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns the number of rows changed."""
        with self._explained():
            return self.connection.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        with self.transaction():
            return self.connection.executemany(sql, rows).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes or none. A nested block joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        with self._explained(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def back_up(self) -> None:
        """A damaged database fails here, and so never replaces its good copy."""
        with replacing(self.home.backups / self.path.name) as copy:
            self.execute("VACUUM INTO CAST(? AS TEXT)", [os.fsencode(copy)])

    def _connect(self, write: bool) -> sqlite3.Connection:
        connect = partial(sqlite3.connect, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
        if not write and not self.path.exists():
            return connect(":memory:")
        if os.access(self.path.parent, os.W_OK):
            connection = connect(self.path.as_uri())
            if write or _has_room(connection):
                return connection
            connection.close()
        elif write:
            raise TonewheelError(f"{self.path.parent} is read-only. Choose another with --home.")
        # A read-only or full disk has no room for a log's index, and with no log nobody is writing.
        log = Path(f"{self.path}-wal")
        has_log = log.exists() and log.stat().st_size
        return connect(self.path.as_uri() + ("?mode=ro" if has_log else "?immutable=1"))

    def _migrate(self, write: bool) -> None:
        known = len(self.MIGRATIONS)
        if (found := self.value("PRAGMA user_version")) > known:
            raise NewerFormat(self.path, found, known)
        if write:
            self.value("PRAGMA journal_mode = WAL")  # every time, since a backup comes without it
        if found == known:
            return
        with self.transaction():
            # Asked again under the lock: another process may have got here first.
            for script in self.MIGRATIONS[self.value("PRAGMA user_version") :]:
                for statement in script.split(";"):
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {known}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == _NO_ROOM
            cause = "the disk is full" if is_full else error
            raise TonewheelError(f"{self.path}: {cause}") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            if self.path.parent != self.home.kept:
                self._set_aside()
            raise DamagedDatabase(self.path, self.home) from error

    def _set_aside(self) -> None:
        """Whoever meets the damage clears the way, since a rebuild might not come across it."""
        for suffix in ("-wal", "-shm", ""):
            with suppress(OSError):
                os.replace(f"{self.path}{suffix}", f"{self.path}.damaged{suffix}")


def _has_room(connection: sqlite3.Connection) -> bool:
    """Even a reader needs 32 kB for the log's index. Other faults show again later."""
    try:
        connection.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode != _NO_ROOM
    return True
