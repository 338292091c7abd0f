"""SQLite stores that carry a format version, back themselves up, and replace a damaged file."""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self, TypeVar

from tonewheel.device.errors import NewerFormat, TonewheelError, explain
from tonewheel.device.home import Home, check_card
from tonewheel.device.storage import files

if TYPE_CHECKING:
    import sqlite_utils

ParametersT = ParamSpec("ParametersT")
ReturnT = TypeVar("ReturnT")

_BUSY_SECONDS = 60
_NO_ROOM = sqlite3.SQLITE_IOERR_SHMSIZE
_MOST_RETRIES = 8
"""One for each store that a sync opens at either end."""
_MOST_CHECKED_BY_READERS, _MOST_CHECKED_BY_WRITERS = 500_000, 10_000_000
"""The bytes up to which a kept store is checked whole on opening. That takes about 4 ms a MB."""
_PAGE_BYTES = 4096
_UNCHANGING = "mode=ro&immutable=1"
_COMMITS = "application_id"
"""The field of SQLite's header in which a kept store counts its commits."""
_checked: dict[Path, tuple[int, int, int]] = {}
"""The inode, size and change time at which this process last found each store sound."""


class DamagedDatabase(TonewheelError):
    """Damage showed in the middle of a job. The file is replaced by now, so the job can rerun."""


def retry_after_damage(job: Callable[ParametersT, ReturnT]) -> Callable[ParametersT, ReturnT]:
    """Decorate a job that is safe to run again from its start."""

    @wraps(job)
    def retrying(*args: ParametersT.args, **kwargs: ParametersT.kwargs) -> ReturnT:
        for _ in range(_MOST_RETRIES):
            with suppress(DamagedDatabase):
                return job(*args, **kwargs)
        return job(*args, **kwargs)

    return retrying


class Database:
    """One file of a home. A subclass names it, lists its migrations and owns its SQL.

    A store in kept/ is backed up when a writer closes it, and restored by whoever finds it missing,
    empty, damaged or older than its backup. An instance belongs to the thread that opened it.
    """

    FILE: ClassVar[str]
    """The file's path within the home."""
    MIGRATIONS: ClassVar[Sequence[str]]
    """SQL scripts. The format version is the number applied, so a released one never changes."""
    MODE: ClassVar[int] = 0o666
    """The permissions of the file and its backup, before the umask."""
    COUNTS_COMMITS: ClassVar[bool] = True
    """False for a store that keeps its backup up to date by itself."""

    def __init__(self, home: Home, *, write: bool = False) -> None:
        """Without `write`, a store that never existed reads as empty and is not created."""
        self.home, self.path, self._write = home, home.path / self.FILE, write
        self._is_kept = self.path.parent == home.kept
        self._backup = home.backups / self.path.name
        self.connection = _connect(None)
        self._inode: int | None = None
        with self._explained():
            self._open()

    @classmethod
    def exists(cls, home: Home) -> bool:
        """Whether the home has this store, or a backup to restore it from."""
        return any(map(os.path.exists, (home.path / cls.FILE, home.backups / Path(cls.FILE).name)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # After a failure the disk may be gone. The next writer sees that a backup is due.
        self.connection.close() if failure else self.close()

    def close(self) -> None:
        with closing(self.connection):
            if self._write and self._is_kept and self.COUNTS_COMMITS:
                self.back_up()

    @property
    def tables(self) -> "sqlite_utils.Database":
        """The store as sqlite-utils sees it. Importing that doubles the time to start."""
        import sqlite_utils

        return sqlite_utils.Database(self.connection, execute_plugins=False)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Stream a query's rows as tuples. A reader that meets damage goes on in the backup."""
        done = 0
        try:
            with self._explained():
                for row in self.connection.execute(sql, parameters):
                    done += 1
                    yield row
        except DamagedDatabase:
            if self._write or not self._is_kept:
                raise
            with self._explained():
                yield from islice(self.connection.execute(sql, parameters), done, None)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        return next(self.rows(sql, parameters), [None])[0]

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Run one statement, and return the number of rows that it changed."""
        with self.transaction(), self._explained():
            return self.connection.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        with self.transaction(), self._explained():
            return self.connection.executemany(sql, rows).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all of the block's writes or none. A nested block joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        check_card(self.path)
        if self._write and self._is_kept and _inode(self.path) != self._inode:
            with self._explained():
                self._open()  # it was lost while we had it open, and may be restored by now
        connection = self.connection
        with self._explained(), connection:
            connection.execute("BEGIN IMMEDIATE")
            changes = connection.total_changes
            yield
            if self._is_kept and self.COUNTS_COMMITS and connection.total_changes > changes:
                connection.execute(f"PRAGMA {_COMMITS} = {_pragma(connection, _COMMITS) + 1}")

    def use_small_cache(self) -> None:
        """Save memory in a reader that takes a row now and then. The system caches the file."""
        self.connection.execute("PRAGMA cache_size = 32")

    def back_up(self) -> None:
        """Replace the backup if it is behind. A damaged store never replaces it."""
        with self._explained():
            try:
                # Not the lock on backups/, which a player needs for each event that it logs.
                with files.locked(self.home.path):
                    ahead = _pragma(self.connection, _COMMITS) - _saved_commits(self._backup)
                    if ahead > 0 or (ahead < 0 and not is_sound(self._backup)):
                        with self._copy_to(self._backup) as copy:
                            if not is_sound(copy):  # VACUUM passes some damage on
                                raise sqlite3.DatabaseError
            except (OSError, sqlite3.OperationalError) as error:
                cause = explain(error) if isinstance(error, OSError) else error
                files.warn(f"{self.path} is saved, but could not be backed up: {cause}")

    def _before_writing_new_format(self) -> None:
        """A hook to upgrade the library first, so that an older release refuses the home."""

    def _open(self) -> None:
        check_card(self.path)
        fault = self._open_file()
        if fault == "missing" and not self._write and not (self._is_kept and self._backup.exists()):
            _migrate(self.connection, self.MIGRATIONS)
        elif fault:
            self.connection.close()
            self._replace(fault)

    def _open_file(self) -> str:
        """Connect to the file. Returns what is wrong with it, or nothing if it is now open."""
        self._inode = None
        if not self.path.parent.is_dir():
            return "missing"
        writable = not self.home.read_only and os.access(self.path.parent, os.W_OK)
        try:
            # Otherwise we could open a damaged file, and check the one that has just replaced it.
            with files.locked(self.path.parent, shared=True):
                self._inode = _inode(self.path)
                if not files.size_of(self.path):
                    return files.fault_of(self.path)
                writable = self._connect_to_file(writable)
                if fault := self._fault():
                    self.connection.close()
                    return fault
            self._configure()
            self._upgrade(writable)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            return "damaged"
        return ""

    def _connect_to_file(self, writable: bool) -> bool:
        """Returns whether the connection can write."""
        if self._write and not writable:
            raise TonewheelError(f"{self.path.parent} is read-only. Choose another with --home.")
        if writable:
            self.connection = _connect(self.path)
            if self._write or _has_room(self.connection):
                return True
            self.connection.close()
        self.connection = connect_read_only(self.path)
        return False

    def _fault(self) -> str:
        """Look for what SQLite would not notice by itself: it reads some damage as fewer rows."""
        # Read first, so that a writer beside us can't make the store seem to be behind.
        saved = _saved_commits(self._backup) if self._is_kept else 0
        if not self._version():
            return "empty"
        if _pragma(self.connection, _COMMITS) < saved and is_sound(self._backup):
            return "older than its backup"
        if _is_torn(self.path):
            return "damaged"
        status = self.path.stat()
        state = (status.st_ino, status.st_size, status.st_ctime_ns)
        limit = _MOST_CHECKED_BY_WRITERS if self._write else _MOST_CHECKED_BY_READERS
        if self._is_kept and status.st_size < limit and _checked.get(self.path) != state:
            if _pragma(self.connection, "quick_check(1)") != "ok":
                return "damaged"
            _checked[self.path] = state
        return ""

    def _version(self, path: Path | None = None) -> int:
        """The format of the open file, which is refused if it is newer than ours."""
        if (found := int(_pragma(self.connection, "user_version"))) > len(self.MIGRATIONS):
            raise NewerFormat(path or self.path, found, len(self.MIGRATIONS))
        return found

    def _configure(self) -> None:
        # Derived data may lose its last commits to a power cut. Kept data may not.
        if self.path.parent == self.home.derived:
            self.connection.execute("PRAGMA synchronous = NORMAL")
        else:
            self.connection.execute("PRAGMA synchronous = EXTRA")
            self.connection.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the drive
        # A backup stays one file, which can be copied.
        if self._write and self.path != self._backup and _wal_is_safe(self.path):
            _pragma(self.connection, "journal_mode = WAL")

    def _upgrade(self, writable: bool, path: Path | None = None) -> None:
        """Apply the migrations that are due. A reader that can't write does so in memory."""
        if self._version(path) == len(self.MIGRATIONS):
            return
        if writable:
            self._before_writing_new_format()
            with suppress(*() if self._write else (sqlite3.OperationalError,)):  # a full disk
                _migrate(self.connection, self.MIGRATIONS)
                return
        with closing(self.connection) as stored:
            stored.backup(copy := _connect(None))
        self.connection = copy
        _migrate(copy, self.MIGRATIONS)

    def _replace(self, fault: str) -> None:
        """Go on with the backup, or else an empty store, and put it in the file's place."""
        has_backup = self._is_kept and is_sound(self._backup)
        self.connection = connect_read_only(self._backup) if has_backup else _connect(None)
        self._upgrade(writable=False, path=self._backup)
        is_lost = self._is_kept and (fault != "missing" or self._backup.exists())
        try:
            if not self.home.read_only:
                self._install(fault if is_lost else "", has_backup)
                return
        except (OSError, sqlite3.OperationalError):
            if self._write:
                raise
        if is_lost or fault == "damaged":
            files.warn_unrestored(self.path, fault, has_backup=has_backup)

    def _install(self, fault: str, has_backup: bool) -> None:
        """Save the open database as the store. It appears whole, so an empty file means a loss."""
        self._before_writing_new_format()
        with files.locked(self.path.parent):
            if _inode(self.path) == self._inode:  # or another process got here first
                with self._copy_to(self.path):
                    if fault:
                        files.leave_notice(self.home, self.path, fault, has_backup=has_backup)
                    if fault and not has_backup:
                        files.set_aside(self.home, self._backup)
                    files.set_aside(self.home, self.path)
        self.connection.close()
        if fault := self._open_file():
            raise TonewheelError(f"{self.path} is {fault} right after writing. Check the disk.")

    @contextmanager
    def _copy_to(self, path: Path) -> Iterator[Path]:
        """Yield a copy of the open database, which becomes `path` if the block succeeds."""
        with files.replacing(path) as copy:
            copy.touch(self.MODE)
            self.connection.execute("VACUUM INTO CAST(? AS TEXT)", [os.fsencode(copy)])
            yield copy

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Name the file in SQLite's errors. Whoever meets damage replaces the file."""
        connection = self.connection
        try:
            try:
                yield
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                # It stays open for other queries that are still reading from it.
                connection.rollback()
                if self.connection is connection:
                    self._replace("damaged")
                cure = "Run the command again" if self._is_kept else "Run 'tonewheel scan'"
                raise DamagedDatabase(f"{self.path} was damaged. {cure}.") from error
        except sqlite3.OperationalError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == _NO_ROOM
            cause = "the disk is full" if is_full else error
            raise TonewheelError(f"{self.path}: {cause}") from error


def is_sound(path: Path) -> bool:
    """Whether this is a whole store of any format. All of it is read, and nothing is written."""
    if not path.exists() or _is_torn(path):
        return False
    try:
        with closing(connect_read_only(path)) as connection:
            is_store = _pragma(connection, "user_version") > 0
            return bool(is_store and _pragma(connection, "quick_check(1)") == "ok")
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise TonewheelError(f"{path}: {error}") from error
        return False


def _connect(path: Path | None, options: str = "") -> sqlite3.Connection:
    """Connect to a file that exists, or with None to an empty database in memory."""
    name = f"{path.as_uri()}?{options or 'mode=rw'}" if path else ":memory:"
    connection = sqlite3.connect(name, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
    if path and not options and not _wal_is_safe(path):
        # Under an exclusive lock, SQLite folds the log in without mapping its index.
        with suppress(sqlite3.DatabaseError):  # a fault shows again at the next statement
            for setting in ("locking_mode = EXCLUSIVE", "journal_mode = DELETE"):
                _pragma(connection, setting)
            _pragma(connection, "locking_mode = NORMAL")
            _pragma(connection, "user_version")  # lets go of the lock
    return connection


def connect_read_only(path: Path) -> sqlite3.Connection:
    # A read-only or full disk has no room for a log's index, and with no log nobody is writing.
    if not _has_log(path):
        return _connect(path, _UNCHANGING)
    # Only a writer can roll a journal back, or read a log without its index.
    return _connect(
        path, "mode=ro" if _wal_is_safe(path) and files.size_of(Path(f"{path}-wal")) else ""
    )


def _wal_is_safe(path: Path) -> bool:
    """WAL maps its index into memory, and on macOS that crashes SQLite on an exFAT card.

    FAT is treated alike. See github.com/mattn/go-sqlite3/issues/1355.
    """
    return sys.platform != "darwin" or file_system(path.parent) not in ("msdos", "exfat")


def file_system(folder: Path) -> str:
    """The kind of file system that a folder lies on, as `mount` names it."""
    import psutil

    # Reversed, since a later mount hides an earlier one at the same place.
    mounts = reversed(psutil.disk_partitions(all=True))
    above = [mount for mount in mounts if folder.is_relative_to(mount.mountpoint)]
    return max(above, key=lambda mount: len(mount.mountpoint)).fstype if above else "unknown"


def _migrate(connection: sqlite3.Connection, migrations: Sequence[str]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again under the lock: another process may have got here first.
        for script in migrations[_pragma(connection, "user_version") :]:
            for statement in script.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _saved_commits(backup: Path) -> int:
    """How many commits a backup holds. -1 if it is missing or its header is damaged."""
    with suppress(sqlite3.DatabaseError), closing(_connect(backup, _UNCHANGING)) as connection:
        return int(_pragma(connection, _COMMITS)) if _pragma(connection, "user_version") else -1
    return -1


def _pragma(connection: sqlite3.Connection, text: str) -> Any:
    return connection.execute(f"PRAGMA {text}").fetchall()[0][0]


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    """Python itself raises an OperationalError, with no code, for text that isn't UTF-8."""
    is_bad_text = type(error) is sqlite3.OperationalError and not hasattr(error, "sqlite_errorcode")
    return is_bad_text or type(error) is sqlite3.DatabaseError


def _is_torn(path: Path) -> bool:
    """Whether the file ends within a page, and no log is there to complete it."""
    return bool(files.size_of(path) % _PAGE_BYTES) and not _has_log(path)


def _has_log(path: Path) -> bool:
    return any(files.size_of(Path(f"{path}{suffix}")) for suffix in ("-wal", "-journal"))


def _has_room(connection: sqlite3.Connection) -> bool:
    """Whether the disk has the 32 kB that even a reader needs for the log's index."""
    try:
        connection.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode != _NO_ROOM
    return True


def _inode(path: Path) -> int | None:
    return status.st_ino if (status := files.status_of(path)) else None
