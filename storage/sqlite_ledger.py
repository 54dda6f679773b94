"""The ledger in one SQLite file, for embedded use. Several processes may share it.

    records(name, key, value)     every table
    ranks(name, member, score)    every index

Each method is one statement that yields at most one row. sqlite3 gives up the interpreter lock for every row, and
among busy threads winning it back costs far more than the query.
"""

import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from storage.errors import StoreFull, StoreUnavailable
from storage.ledger import FOREVER, Change, checks_first

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS records (name TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (name, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ranks (name TEXT, member TEXT, score INTEGER, PRIMARY KEY (name, member)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ranks_in_order ON ranks (name, score, member);

CREATE TEMP VIEW changes (op, name, key, value) AS SELECT NULL, NULL, NULL, NULL;
CREATE TEMP TRIGGER on_expect INSTEAD OF INSERT ON changes WHEN new.op = 'expect' BEGIN
    SELECT RAISE(ABORT, 'stale')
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
SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
       json_extract(value, '$[3]')
FROM json_each(?)
"""
_VALUES = msgspec.json.Decoder(list[str | None])
_MEMBERS = msgspec.json.Decoder(list[tuple[str, int]])


class SqliteLedger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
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
        try:
            self._run(_COMMIT, _json(checks_first(changes)))
        except sqlite3.IntegrityError:
            return False
        return True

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
