"""SHA-256 for the threads of a busy worker."""

import hashlib

# `hashlib` lets go of the interpreter lock for anything longer.
_PIECE = 2047
# Up to here, winning the lock back would take longer than the hash.
_SHORT = 64_000


def sha256_hex(data: bytes) -> str:
    """As `hashlib.sha256(data).hexdigest()`."""
    if not _PIECE < len(data) <= _SHORT:
        return hashlib.sha256(data).hexdigest()
    state = hashlib.sha256()
    for start in range(0, len(data), _PIECE):
        state.update(data[start : start + _PIECE])
    return state.hexdigest()
