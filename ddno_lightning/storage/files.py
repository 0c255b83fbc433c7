"""Writing files so that a kill or a full disk never leaves half of one."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(path.name + PARTIAL)
    path.parent.mkdir(exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def append_lines(path: Path, lines: Iterable[dict[str, Any]]) -> None:
    """Add all of these JSON lines or none. The caller keeps other writers out."""
    # ASCII, so that no reader takes a Unicode line separator inside a prompt for the end of a line.
    content = "".join(json.dumps(line, allow_nan=False) + "\n" for line in lines).encode("ascii")
    with path.open("ab+", buffering=0) as file:
        end = file.truncate(_end_of_last_line(file))
        try:
            while content:
                content = content[file.write(content) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(end)
            raise


def whole_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON line with its offset. A last one that was cut short does not count."""
    if not path.exists():
        return
    with path.open("rb") as file:
        offset = 0
        for line in file:
            if line.endswith(b"\n") and line.strip():
                yield offset, json.loads(line)
            offset += len(line)


def lines_at(path: Path, offsets: Iterable[int]) -> Iterator[bytes]:
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline()


def _end_of_last_line(file: IO[bytes]) -> int:
    end = file.seek(0, os.SEEK_END)
    while end > 0:
        start = file.seek(max(end - 4096, 0))
        if (newline := file.read(end - start).rfind(b"\n")) >= 0:
            return start + newline + 1
        end = start
    return 0
