"""The ledger in Redis.

traverse:v1:<table>    a hash of records
traverse:v1:<index>    a sorted set
"""

import math
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from storage.errors import StoreFull, StoreUnavailable
from storage.ledger import FOREVER, Change, checks_first
from storage.redis_line import Line
from traverse.errors import Misconfigured

_PREFIX = "traverse:v1:"
_CLOCK_SYNC_SECONDS = 10
_FIRST_CLOCK_READINGS = 8
_NOT_A_URL = "TRAVERSE_REDIS_URL is not a Redis URL, or has an unknown option: write it as redis://host:6379/0"

_COMMIT = f"""
for _, change in ipairs(cjson.decode(ARGV[1])) do
    local op, name, key, value = change[1], '{_PREFIX}' .. change[2], change[3], change[4]
    if value == cjson.null then value = false end
    if op == 'expect' then
        if redis.call('HGET', name, key) ~= value then return 0 end
    elseif op == 'put' then
        if value then redis.call('HSET', name, key, value) else redis.call('HDEL', name, key) end
    elseif op == 'rank' then
        if value then redis.call('ZADD', name, value, key) else redis.call('ZREM', name, key) end
    else
        redis.call('UNLINK', name)
    end
end
return 1
"""


class RedisLedger:
    def __init__(self, url: str) -> None:
        try:
            # A commit that timed out may have been applied, so the client must not repeat it unseen.
            pool = redis.ConnectionPool.from_url(
                url,
                protocol=2,
                decode_responses=True,
                socket_connect_timeout=3,
                socket_timeout=10,
                retry=Retry(NoBackoff(), 0),
            )
            connection = pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise Misconfigured(_NOT_A_URL) from None
        self._place = urlsplit(url).netloc.rpartition("@")[2]
        self._line = Line(connection)
        self._synced_at = self._offset = -float("inf")

    def now(self) -> int:
        if time.monotonic() - self._synced_at > _CLOCK_SYNC_SECONDS:
            # A reply that is read late sets this clock behind, and other workers would cut its delays short by as
            # much. Later readings only improve on the offset, so it is the first that needs several tries.
            for _ in range(_FIRST_CLOCK_READINGS if math.isinf(self._offset) else 1):
                self._sync_clock()
        return int((time.monotonic() + self._offset) * 1000)

    def read(self, table: str, keys: Sequence[str]) -> list[str | None]:
        return list(self._run("HMGET", _PREFIX + table, *keys)) if keys else []

    def scan(self, index: str, limit: int, up_to: int = FOREVER) -> list[tuple[str, int]]:
        found = self._run("ZRANGEBYSCORE", _PREFIX + index, "-inf", up_to, "WITHSCORES", "LIMIT", 0, limit)
        return [(member, int(float(score))) for member, score in zip(found[::2], found[1::2], strict=True)]

    def commit(self, changes: Sequence[Change]) -> bool:
        return bool(self._run("EVAL", _COMMIT, 0, msgspec.json.encode(checks_first(changes))))

    def _sync_clock(self) -> None:
        asked = time.monotonic()
        seconds, micros = map(int, self._run("TIME"))
        answered = time.monotonic()
        # Redis read its clock somewhere between the two, so an offset within these bounds is still right.
        theirs = seconds + micros / 1e6
        self._offset = min(max(self._offset, theirs - answered), theirs - asked)
        self._synced_at = answered

    def _run(self, *command: object) -> Any:
        try:
            return self._line.run(*command)
        except redis.OutOfMemoryError as error:
            raise StoreFull(f"Redis at {self._place} is out of memory: raise its maxmemory") from error
        except redis.AuthenticationError as error:
            message = f"Redis at {self._place} refuses the login: check the user and password in TRAVERSE_REDIS_URL"
            raise StoreUnavailable(message) from error
        except redis.RedisError as error:
            message = f"cannot use Redis at {self._place} ({error}): start it, or correct TRAVERSE_REDIS_URL"
            raise StoreUnavailable(message) from error
