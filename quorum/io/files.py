"""Read and write users' files: bytes, text, JSON and YAML. Errors name the file and line."""

import gzip
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from quorum.core.errors import DISK_FULL, QuorumError, is_disk_full
from quorum.core.text import well_formed

MAX_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000
MAX_DEPTH = 64
JSON_LINES = (".jsonl", ".ndjson")
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Flatten them."

_NOT_SPACE = re.compile(r"\S")


def file_name(path: str | Path) -> str:
    """The last part of a path or a URI."""
    return Path(str(path).partition("?")[0] if "://" in str(path) else path).name


def file_kind(path: str | Path) -> str:
    """The file's extension in lower case, without `.gz`: ".csv"."""
    return Path(file_name(path).lower().removesuffix(".gz")).suffix


def file_stem(path: str | Path) -> str:
    """The file's name without its extension and `.gz`."""
    return Path(re.sub(r"(?i)\.gz$", "", file_name(path))).stem


def too_large(path: str | Path) -> QuorumError:
    return QuorumError(f"{path} holds more than {MAX_BYTES >> 20} MB. Split it, or use a part.")


def too_many_rows(path: str | Path) -> QuorumError:
    return QuorumError(f"{path} has more than {MAX_ROWS:,} rows. Split it, or use a part.")


def read_bytes(path: str | Path) -> bytes:
    """The content of a file or an object in a bucket, unpacked if its name ends in `.gz`."""
    content = bytearray()
    try:
        with _open(str(path)) as file:
            packed = file_name(path).lower().endswith(".gz")
            stream = gzip.GzipFile(fileobj=file, mode="rb") if packed else file
            while block := stream.read(2**22):
                content += block
                if len(content) > MAX_BYTES:
                    raise too_large(path)
    except FileNotFoundError:
        raise QuorumError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise QuorumError(f"{path} is a folder. Name a file in it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise QuorumError(f"{path} is not a whole gzip file. Pack or copy it again.") from None
    except (OSError, ValueError) as error:
        cause = " ".join((getattr(error, "strerror", None) or str(error)).split())
        raise QuorumError(f"{path} cannot be read: {cause}. Check the path.") from None
    return bytes(content)


def _open(path: str) -> BinaryIO:
    if "://" in path:
        from quorum.io.filesystems import filesystem_for

        filesystem, name = filesystem_for(path)
        return filesystem.open_input_stream(name, compression=None)
    if (file := Path(os.path.expanduser(path))).stat().st_size > MAX_BYTES:
        raise too_large(path)
    return file.open("rb")


def read_text(path: str | Path) -> str:
    """The file's UTF-8 text, without a byte-order mark, its line ends all `\\n`."""
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise QuorumError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text[:8]:
        raise QuorumError(f"{path} is UTF-16 or binary, not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def read_document(path: str | Path) -> Any:
    """The value in a YAML or JSON file. JSON Lines give a list."""
    kind = file_kind(path)
    if kind in (".yaml", ".yml"):
        from quorum.io.plain_yaml import parse_yaml

        return parse_yaml(read_text(path), str(path))
    values = [value for _, value in json_values(read_text(path), str(path))]
    if not values:
        raise QuorumError(f"{path} is empty.")
    return values[0] if len(values) == 1 and kind not in JSON_LINES else values


def read_settings(path: str | Path) -> dict[str, Any]:
    document = read_document(path)
    if not isinstance(document, dict):
        raise QuorumError(f"{path} must hold settings, one `key: value` a line.")
    return document


def json_values(
    text: str, where: str, parse_float: Callable[[str], Any] = float
) -> Iterator[tuple[int, Any]]:
    """Each top-level value in JSON or JSON Lines, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=parse_float, strict=False)
    line, counted, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, counted)
            value = _storable(value, MAX_DEPTH)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise QuorumError(f"{where}, line {error.lineno}: not JSON ({problem}).") from None
        except RecursionError:
            raise QuorumError(f"{where}, line {line}: {TOO_DEEP}") from None
        except ValueError as error:
            raise QuorumError(f"{where}, from line {line}: {error}") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is repeated. Keep one.")
    return mapping


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else well_formed(value)
    if not isinstance(value, dict | list):
        return value
    if not depth:
        raise RecursionError
    if isinstance(value, list):
        return [_storable(member, depth - 1) for member in value]
    return {_storable(key, 0): _storable(member, depth - 1) for key, member in value.items()}


@contextmanager
def writing(path: Path, flag: str = "--out") -> Iterator[None]:
    """Makes the file's folder, and turns a failure into one line that names the flag to change."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        fix = DISK_FULL if is_disk_full(error) else f"Choose another {flag}."
        raise QuorumError(f"Cannot write {path}: {error.strerror}. {fix}") from None


def save_text(path: Path, text: str) -> None:
    with writing(path):
        path.write_text(text, encoding="utf-8")
