"""Reading and writing whole files, with errors that name them."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from trimtab.model.errors import InputError

STDIN = "-"
LARGEST_FILE = 4 * 2**30


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def read_bytes(path: str, limit: int = LARGEST_FILE) -> bytes:
    try:
        if path != STDIN and Path(path).stat().st_size > limit:
            raise too_large(path, limit)
        with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
            chunks: list[bytes] = []
            size = 0
            while chunk := file.read(2**24):  # A pipe has no size to check beforehand.
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    raise too_large(path, limit)
            return b"".join(chunks)
    except OSError as error:
        raise InputError(f"{display_name(path)}: {error.strerror}") from None


def too_large(path: str, limit: int, advice: str = "") -> InputError:
    return InputError(f"{display_name(path)}: larger than the limit of {limit >> 20:,} MiB{advice}")


def decode_text(data: bytes, path: str) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{display_name(path)}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_text(path: str, limit: int = LARGEST_FILE) -> str:
    return decode_text(read_bytes(path, limit), path)


@contextmanager
def written_atomically(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """The file appears whole, with mode 0600, or not at all."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def is_snapshot(path: str) -> bool:
    """Whether it starts as a zip file does. A pipe is never one, and peeking would eat its first bytes."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError:
        return False


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Only a new or empty folder is written to, so that nothing is replaced and no stale file is left."""
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an empty folder; it was left as it is")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
