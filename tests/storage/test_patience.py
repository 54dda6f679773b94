"""What a worker that is stopping still waits for."""

import threading

import pytest

from storage.errors import StoreUnavailable
from storage.patience import Patience, PatientBlobs


class BrieflyDown:
    def __init__(self):
        self.refusals, self.stored = 3, {}

    def get(self, key):
        raise StoreUnavailable("down")

    def put(self, key, data):
        self.refusals -= 1
        if self.refusals >= 0:
            raise StoreUnavailable("down")
        self.stored[key] = data


def test_a_stopping_worker_gives_up_a_read_but_waits_to_store_what_it_has():
    stopping, store, troubles = threading.Event(), BrieflyDown(), []
    patience = Patience(stopping, lambda error: troubles.append(patience.trouble))
    blobs = PatientBlobs(store, patience)
    stopping.set()

    with pytest.raises(StoreUnavailable):
        blobs.get("a")
    blobs.put("answer", b"paid for")

    assert (store.stored, troubles, patience.trouble) == ({"answer": b"paid for"}, ["down"] * 4, None)
