"""Whole files in a folder or a bucket, with passing errors retried."""

import os
import random
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from pyarrow import fs

from quorum.errors import QuorumError

T = TypeVar("T")

# How long an object store may be away before work is given up.
OUTAGE_SECONDS = 180.0
_FINAL_ERRORS = (
    "ACCESS_DENIED",
    "INVALID_ACCESS_KEY_ID",
    "SIGNATURE_DOES_NOT_MATCH",
    "NO_SUCH_BUCKET",
    "PERMISSION_DENIED",
    "UNAUTHENTICATED",
)


def is_remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def _connect(location: str) -> tuple[fs.FileSystem, str]:
    if "://" not in location:
        return fs.LocalFileSystem(), str(Path(location).expanduser().absolute())
    try:
        filesystem, root = fs.FileSystem.from_uri(location)
    except (pa.ArrowException, OSError) as error:
        raise QuorumError(
            f"Cannot open the store {location}: {_one_line(error)} "
            "Give a folder, s3://bucket/prefix or gs://bucket/prefix."
        ) from None
    return filesystem, root.rstrip("/")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") + "."


class Files:
    """Paths are relative to the store. A file is either whole or absent."""

    def __init__(self, location: str, patience: float = OUTAGE_SECONDS) -> None:
        self.location = location
        self.patience = patience
        self._remote = is_remote(location)
        self._filesystem, self._root = _connect(location)

    def locate(self, path: str) -> str:
        """Where the user finds a file."""
        base = self.location.partition("?")[0].rstrip("/") if self._remote else self._root
        return f"{base}/{path}"

    def put(self, path: str, data: bytes) -> None:
        put = self._upload if self._remote else _write_and_rename
        self._retrying(lambda: put(f"{self._root}/{path}", data))

    def get(self, path: str) -> pa.Buffer:
        """Raises FileNotFoundError if there is no such file."""

        def download() -> pa.Buffer:
            with self._filesystem.open_input_file(f"{self._root}/{path}") as file:
                return file.read_buffer()

        return self._retrying(download)

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each file in a folder, by path."""
        return {
            f"{folder}/{entry.base_name}": entry.size
            for entry in self._entries(folder)
            if entry.is_file
        }

    def folders(self, folder: str) -> list[str]:
        return sorted(entry.base_name for entry in self._entries(folder) if not entry.is_file)

    def delete(self, path: str) -> None:
        """Raises FileNotFoundError if there is no such file."""
        self._retrying(lambda: self._filesystem.delete_file(f"{self._root}/{path}"))

    def _entries(self, folder: str) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True)
        return self._retrying(lambda: self._filesystem.get_file_info(selector))

    def _upload(self, path: str, data: bytes) -> None:
        with self._filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(data)

    def _retrying(self, action: Callable[[], T]) -> T:
        deadline = time.monotonic() + self.patience
        pause = 0.25
        while True:
            try:
                return action()
            except FileNotFoundError:
                raise
            except OSError as error:
                final = not self._remote or any(word in str(error) for word in _FINAL_ERRORS)
                if final or time.monotonic() > deadline:
                    raise QuorumError(
                        f"Cannot use the store {self.location}: {_one_line(error)} "
                        "Check its address, your credentials and your right to write there."
                    ) from None
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 4)


def _write_and_rename(path: str, data: bytes) -> None:
    """Readers never see the file half-written, just as on an object store."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(target)
