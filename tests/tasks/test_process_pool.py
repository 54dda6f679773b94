"""The child processes that parse."""

import os
import pickle
from contextlib import closing, suppress
from pathlib import Path

import pytest
from msgspec import UNSET

from tasks.runtime import process_pool
from tasks.runtime.process_pool import ChildFailed, ProcessPool


def children():
    lists = Path("/proc/self/task").glob("*/children")
    return {int(pid) for each in lists for pid in each.read_text().split()}


def test_a_child_that_was_started_ahead_serves_the_pool_and_a_spare_one_is_ended():
    before = children()
    process_pool.start_ahead()
    (first,) = children() - before
    process_pool.start_ahead()

    with closing(ProcessPool(1, 60)) as pool:
        pool.warm(1)

        assert pool(os.getpid) == first
        assert children() - before == {first}
    assert children() == before


def test_a_child_that_dies_is_replaced():
    with closing(ProcessPool(1, 60)) as pool:
        with pytest.raises(ChildFailed, match="ended with status 7") as failure:
            pool(os._exit, 7)

        assert not failure.value.timed_out
        assert pool(bytes, 3_000_000) == bytes(3_000_000)


@pytest.mark.parametrize("size", [0, 3_000_000], ids=["receiving", "sending"])
def test_a_child_that_stalls_meets_the_deadline(size):
    with closing(ProcessPool(1, 0.01)) as pool, pytest.raises(ChildFailed) as failure:
        pool(exec, "import time; time.sleep(60)" + " " * size)

    assert failure.value.timed_out


def test_unset_is_pickled_as_itself():
    assert pickle.loads(pickle.dumps(UNSET)) is UNSET


@pytest.mark.parametrize("ending", ["pass", "raise ValueError"])
def test_a_child_keeps_nothing_of_one_call_during_the_next(ending):
    first = f"import sys, weakref; page = set(); sys.last_page = weakref.ref(page); {ending}"
    with closing(ProcessPool(1, 60)) as pool:
        with suppress(ValueError):
            pool(exec, first, {})

        assert pool(eval, "__import__('sys').last_page() is None", {})
