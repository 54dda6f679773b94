"""The ledger in one SQLite file, for embedded use. Several processes may share it.

    records(name, key, value)     every table
    ranks(name, member, score)    every index

Each method is one statement that yields at most one row. sqlite3 gives up the interpreter lock for every row, and
among busy threads winning it back costs far more than the query. Commits that wait at the same time share a statement.
"""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from storage.errors import StoreFull, StoreUnavailable
from storage.ledger import FOREVER, Change, checks_first

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA temp_store = MEMORY;
-- Every thread waits while a checkpoint syncs, so they are 32 MiB apart, not 4.
PRAGMA wal_autocheckpoint = 8000;
CREATE TABLE IF NOT EXISTS records (name TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (name, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ranks (name TEXT, member TEXT, score INTEGER, PRIMARY KEY (name, member)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ranks_in_order ON ranks (name, score, member);

CREATE TEMP VIEW changes (place, op, name, key, value) AS SELECT NULL, NULL, NULL, NULL, NULL;
CREATE TEMP TRIGGER on_expect INSTEAD OF INSERT ON changes WHEN new.op = 'expect' BEGIN
    -- FAIL keeps the commits before this one, which itself has written nothing yet.
    SELECT CASE WHEN note_stale(new.place) IS NULL THEN RAISE(FAIL, 'stale') END
    WHERE new.value IS NOT (SELECT value FROM records WHERE name = new.name AND key = new.key);
END;
CREATE TEMP TRIGGER on_put INSTEAD OF INSERT ON changes WHEN new.op = 'put' BEGIN
    DELETE FROM records WHERE new.value IS NULL AND name = new.name AND key = new.key;
    REPLACE INTO records SELECT new.name, new.key, new.value WHERE new.value IS NOT NULL;
END;
CREATE TEMP TRIGGER on_rank INSTEAD OF INSERT ON changes WHEN new.op = 'rank' BEGIN
    DELETE FROM ranks WHERE name = new.name AND member = new.key;
    INSERT INTO ranks SELECT new.name, new.key, new.value WHERE new.value IS NOT NULL;
END;
CREATE TEMP TRIGGER on_drop INSTEAD OF INSERT ON changes WHEN new.op = 'drop' BEGIN
    DELETE FROM records WHERE name = new.name;
    DELETE FROM ranks WHERE name = new.name;
END;
"""
_READ = """
SELECT json_group_array((SELECT value FROM records WHERE name = ? AND key = wanted.value)) FROM json_each(?) AS wanted
"""
# Most reads are of one key. It goes through JSON as every other key does, since some versions end one at a NUL.
_READ_ONE = "SELECT value FROM records WHERE name = ? AND key = json_extract(?, '$[0]')"
_SCAN = """
SELECT json_group_array(json_array(member, score))
FROM (SELECT member, score FROM ranks WHERE name = ? AND score <= ? ORDER BY score, member LIMIT ?)
"""
_COMMIT = """
INSERT INTO changes
SELECT key, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
       json_extract(value, '$[3]')
FROM json_each(?)
"""
_VALUES = msgspec.json.Decoder(list[str | None])
_MEMBERS = msgspec.json.Decoder(list[tuple[str, int]])


@dataclass
class _Commit:
    # Encoded by its own thread, so that a change which cannot be fails no other commit.
    changes: list[msgspec.Raw]
    outcome: bool | Exception | None = None


class SqliteLedger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._waiting: deque[_Commit] = deque()
        # The place of an expectation that has failed, among all the changes of its statement.
        self._stale: list[int] = []
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.create_function("note_stale", 1, self._stale.append)
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise self._unavailable(error) from error

    def now(self) -> int:
        return time.time_ns() // 1_000_000

    def read(self, table: str, keys: Sequence[str]) -> list[str | None]:
        if not keys:
            return []
        if len(keys) == 1:
            return list(self._run(_READ_ONE, table, _json(keys)) or [None])
        return _VALUES.decode(self._run(_READ, table, _json(keys))[0])

    def scan(self, index: str, limit: int, up_to: int = FOREVER) -> list[tuple[str, int]]:
        return _MEMBERS.decode(self._run(_SCAN, index, up_to, limit)[0])

    def commit(self, changes: Sequence[Change]) -> bool:
        commit = _Commit([msgspec.Raw(msgspec.json.encode(change)) for change in checks_first(changes)])
        self._waiting.append(commit)
        with self._lock:
            while commit.outcome is None:
                self._commit_waiting()
        if isinstance(commit.outcome, Exception):
            raise commit.outcome
        return commit.outcome

    def _commit_waiting(self) -> None:
        """Settles the waiting commits in their order, up to the first whose expectation fails."""
        commits = self._waiting.copy()
        changes = [change for commit in commits for change in commit.changes]
        done = len(changes)
        error = None
        try:
            self._run(_COMMIT, _json(changes))
        except Exception as failure:
            if isinstance(failure, sqlite3.IntegrityError) and self._stale:
                done = self._stale.pop()
            else:
                error = failure
        self._stale.clear()
        for commit in commits:
            self._waiting.popleft()
            done -= len(commit.changes)
            commit.outcome = error or done >= 0
            if done < 0:
                return

    def _run(self, statement: str, *parameters: str | int) -> Any:
        try:
            with self._lock:
                return self._db.execute(statement, parameters).fetchone()
        except sqlite3.OperationalError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            return StoreFull(f"the disk that holds {self._path} is full: free some space, then run the job again")
        return StoreUnavailable(f"cannot use the ledger {self._path} ({error}): set TRAVERSE_HOME to a writable folder")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
