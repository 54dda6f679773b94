"""The ledger in Redis.

traverse:v1:<table>    a hash of records
traverse:v1:<index>    a sorted set
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec
import redis

from storage.ledger import FOREVER, Change, checks_first
from storage.redis_connection import SharedConnection
from storage.redis_server import LEDGER_PREFIX, RedisServer

_CLOCK_SYNC_SECONDS = 10
_FIRST_CLOCK_READINGS = 8

_COMMIT = f"""
local nothing = '{LEDGER_PREFIX}nothing'
local has_written = false
for _, change in ipairs(cjson.decode(ARGV[1])) do
    local op, name, key, value = change[1], '{LEDGER_PREFIX}' .. change[2], change[3], change[4]
    if value == cjson.null then value = false end
    if not has_written and op ~= 'expect' and op ~= 'expect-room' then
        -- A full Redis lets a script do anything once it has written, and a deletion counts.
        redis.call('HDEL', nothing, '')
        has_written = true
    end
    if op == 'expect-room' then
        local reply = redis.pcall('HSET', nothing, '', '')
        if type(reply) == 'table' then return string.find(reply.err, 'OOM') and 0 or reply end
        redis.call('HDEL', nothing, '')
    elseif op == 'expect' then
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
        self._server = RedisServer(url)
        self._connection = SharedConnection(self._server.connection(decode_responses=True))
        self._is_single_server = False
        self._synced_at = self._offset = -float("inf")

    def now(self) -> int:
        if time.monotonic() - self._synced_at > _CLOCK_SYNC_SECONDS:
            # A reply that is read late sets this clock behind, and other workers would cut its delays short by as
            # much. Later readings only improve on the offset, so it is the first that needs several tries.
            for _ in range(_FIRST_CLOCK_READINGS if math.isinf(self._offset) else 1):
                self._sync_clock()
        return int((time.monotonic() + self._offset) * 1000)

    def read(self, table: str, keys: Sequence[str]) -> list[str | None]:
        return list(self._run("HMGET", LEDGER_PREFIX + table, *keys)) if keys else []

    def scan(self, index: str, limit: int, up_to: int = FOREVER) -> list[tuple[str, int]]:
        found = self._run("ZRANGEBYSCORE", LEDGER_PREFIX + index, "-inf", up_to, "WITHSCORES", "LIMIT", 0, limit)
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

    def _run(self, *command: str | bytes | int) -> Any:
        try:
            if not self._is_single_server:
                self._refuse_a_cluster()
            return self._connection.run(*command)
        except redis.RedisError as error:
            raise self._server.explain(error, str(command[0])) from error

    def _refuse_a_cluster(self) -> None:
        """A cluster of one shard would take a run that no worker could do."""
        # No ACL forbids HELLO, but an old server or a proxy may not know it.
        with suppress(redis.ResponseError):
            about = self._connection.run("HELLO", 2)
            if ("mode", "cluster") in pairwise(about):
                raise self._server.cluster_refusal()
        self._is_single_server = True
