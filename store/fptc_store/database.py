"""A diskcache of string keys and JSON text that never evicts and never unpickles. One machine writes it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from fptc_store import folder, locks
from fptc_store.errors import StoreError, damaged, explained

_RAW = 1  # diskcache's MODE_RAW: the value is in the row itself
_PATIENCE = 30.0


def _open_cache(path: Path) -> Any:
    import diskcache

    class TextDisk(diskcache.Disk):
        def get(self, key: Any, raw: bool) -> Any:
            if not raw:
                raise damaged(path, "it holds a pickled key")
            return key

        def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
            if mode != _RAW:
                raise damaged(path, "it holds a pickled value")
            return value

        def remove(self, file_path: str) -> None:
            """Remove nothing. We write no side files, so a row that names one is not ours to act on."""

    return diskcache.Cache(
        str(path),
        timeout=_PATIENCE,
        disk=TextDisk,
        eviction_policy="none",
        disk_min_file_size=2**30,  # side files are not synced
        sqlite_journal_mode="delete",  # two hosts sharing a WAL over NFS corrupt it
        sqlite_synchronous=2,
        sqlite_mmap_size=0,
    )


def _select(file: Path, options: str, sql: str, arguments: tuple[str, ...]) -> list[Any]:
    with closing(sqlite3.connect(f"{file.as_uri()}?{options}", uri=True, timeout=_PATIENCE)) as connection:
        return connection.execute(sql, arguments).fetchall()


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path / "cache.db"
        self._cache: Any = None
        self._keeper, self._is_ready = path / "keeper", False

    def _has_locks(self) -> bool:
        return locks.are_offered(self._path / "format.json")

    def _may_write(self) -> bool:
        if not self._has_locks():  # which SQLite needs
            return False
        try:
            return self._keeper.read_text() == folder.this_machine()
        except FileNotFoundError:
            return not folder.slurm_job()

    def claim(self) -> bool:
        """Say whether this machine is the one that writes: the first to try from outside a Slurm job."""
        with explained(self._path):
            if not self._is_ready:
                self.verify()
                folder.prepare(self._path)
                self._is_ready = True
            return (
                self._may_write() and folder.first_word(self._keeper, ours := folder.this_machine()) == ours
            )

    def _select_in_a_copy(self, sql: str, arguments: tuple[str, ...]) -> list[Any]:
        with tempfile.TemporaryDirectory() as scratch:
            copied = None
            while copied != (revision := self.revision()):  # until the keeper has not written meanwhile
                Path(scratch, "cache.db-journal").unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copy(f"{self._file}-journal", scratch)
                copy, copied = Path(shutil.copy(self._file, scratch)), revision
            # The copy is ours alone, and the temporary folder may have no locks either.
            return _select(copy, "mode=rw&nolock=1", sql, arguments)

    def _select_as_guest(self, sql: str, arguments: tuple[str, ...]) -> list[Any]:
        try:
            if self._has_locks():
                return _select(self._file, "mode=ro", sql, arguments)
        except sqlite3.OperationalError as error:
            # The keeper may have been killed in a write, which only it may roll back.
            if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
                raise
        return self._select_in_a_copy(sql, arguments)

    def _query(self, sql: str, *arguments: str) -> list[Any]:
        # Opening a diskcache.Cache writes to it, which a reader must not.
        with explained(self._path):
            folder.check_format(self._path)
            if not self._file.exists():
                return []
            if self._file.stat().st_size == 0:
                raise damaged(self._path, "its database is empty")
            if not self._may_write():
                return self._select_as_guest(sql, arguments)
            # rw lets SQLite roll back a killed writer's journal, and still opens a write-protected file.
            return _select(self._file, "mode=rw", sql, arguments)

    def read(self, prefix: str) -> dict[str, str]:
        """Return the values whose keys start with `prefix`, oldest first."""
        rows = self._query(
            "SELECT key, mode, value FROM Cache WHERE key >= ? AND key < ? ORDER BY rowid",
            prefix,
            prefix + "\x7f",
        )
        if any(mode != _RAW or not isinstance(value, str) for _, mode, value in rows):
            raise damaged(self._path, "it holds a value that is not JSON text")
        return {key: value for key, _, value in rows}

    def count(self, prefix: str) -> int:
        rows = self._query("SELECT count(*) FROM Cache WHERE key >= ? AND key < ?", prefix, prefix + "\x7f")
        return rows[0][0] if rows else 0

    def revision(self) -> int:
        """Return a number that changes whenever the database does."""
        try:
            return self._file.stat().st_mtime_ns
        except OSError:
            return 0

    def _create(self) -> None:
        # Built aside and moved in, so that a kill cannot leave half a database.
        with locks.locked(self._path / "create.lock"):
            if not self._file.exists():
                draft = self._path / ".new"
                shutil.rmtree(draft, ignore_errors=True)
                folder.make_private(draft)
                _open_cache(draft).close()
                (draft / self._file.name).chmod(0o600)
                (draft / self._file.name).replace(self._file)
                draft.rmdir()

    def verify(self) -> None:
        """Check the whole database."""
        # Damage may otherwise show only on a later read, after we have written over it.
        verdict = self._query("PRAGMA quick_check(1)")
        if verdict and verdict[0][0] != "ok":
            raise damaged(self._path, "its database fails SQLite's integrity check")
        self._query("SELECT 1 FROM Cache LIMIT 1")

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """Give the cache, inside one transaction, after a claim."""
        from diskcache import Timeout

        with explained(self._path):
            if self._cache is None:
                self._create()
                self._cache = _open_cache(self._path)
            try:
                with self._cache.transact():
                    yield self._cache
            except Timeout as error:
                raise StoreError(f"The store at {self._path} stayed locked. Try again.") from error
            except sqlite3.Error as error:
                # On a full disk SQLite rolls back by itself, and diskcache's own ROLLBACK hides why.
                self._cache.close()
                self._cache = None
                cause = error.__context__
                raise (cause if isinstance(cause, sqlite3.Error) else error) from None
