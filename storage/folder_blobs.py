"""Blobs as files in a folder, one file a key."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from storage.blobs import Listed
from storage.errors import StoreFull, StoreUnavailable

_UNFINISHED = ".partial"


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._unavailable(error) from error

    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        draft = path.with_name(f".{os.urandom(8).hex()}{_UNFINISHED}")
        try:
            try:
                draft.write_bytes(data)
            except FileNotFoundError:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(data)
            draft.replace(path)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise self._unavailable(error) from error

    def list(self, folder: str) -> Iterator[Listed]:
        try:
            with os.scandir(self._root / folder) as entries:
                names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
        except FileNotFoundError:
            return
        except OSError as error:
            raise self._unavailable(error) from error
        for name in names:
            if name.endswith("/"):
                yield from self.list(folder + name)
            elif not name.endswith(_UNFINISHED):
                with suppress(FileNotFoundError):
                    status = (self._root / folder / name).stat()
                    yield Listed(folder + name, status.st_size, status.st_mtime_ns // 1_000_000)

    def delete(self, keys: Sequence[str]) -> None:
        try:
            for key in keys:
                (self._root / key).unlink(missing_ok=True)
        except OSError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: OSError) -> StoreUnavailable:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return StoreFull(f"the disk that holds {self._root} is full: free some space, then run the job again")
        return StoreUnavailable(
            f"cannot use the folder {self._root} ({error.strerror}): "
            "point TRAVERSE_HOME or TRAVERSE_STORE_URL at a writable one"
        )
