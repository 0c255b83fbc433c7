"""Reading prompt files into rows."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from ddno_lightning.errors import InputError, require

MAX_FILE_BYTES = 256 * 2**20
_DELIMITERS = ",;\t|"
_ENCODING_ADVICE = "Save the file as UTF-8, or name its encoding, as in --data.encoding windows-1252."
_LINES_BEFORE_HEADER = 20
_CODE_FENCE = re.compile(r"```\w*([\r\n].*[\r\n])```", re.DOTALL)


class Row(NamedTuple):
    """A prompt with its fields, or a bare prompt, and where it stands."""

    value: Any
    source: str


def read_rows(path: Path, encoding: str = "utf-8") -> list[Row]:
    """The rows of a `.txt`, `.csv`, `.tsv`, `.jsonl` or `.json` file. Empty rows are dropped.

    A byte-order mark overrides `encoding`.
    """
    require(path.exists(), f"The prompt file {path} does not exist.")
    require(not path.is_dir(), f"{path} is a folder, not a prompt file.")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: a prompt file must end in {', '.join(_READERS)}.")
    require(path.stat().st_size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    require(webencodings.lookup(encoding) is not None, f"--data.encoding {encoding} is no known encoding.")
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors="strict")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: the text is not {encoding.upper()}. {_ENCODING_ADVICE}") from error
    require("\0" not in text, f"{path} holds a NUL, so it is not {encoding.upper()} text. {_ENCODING_ADVICE}")
    if fenced := _CODE_FENCE.fullmatch(text.strip()):  # as pasted from a chat or a Markdown page
        text = fenced[1]
    rows = list(reader(text, path)) if text.strip() else []
    require(len(rows) > 0, f"The prompt file {path} holds no prompts.")
    return rows


def _lines(text: str, path: Path) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip():
            yield Row(line.strip(), f"{path}, line {number}")


def _json_lines(text: str, path: Path) -> Iterator[Row]:
    for line, source in _lines(text, path):
        yield Row(_parse_json(line, source), source)


def _json(text: str, path: Path) -> Iterator[Row]:
    items = _parse_json(text, str(path))
    for number, item in enumerate(items if isinstance(items, list) else [items], start=1):
        yield Row(item, f"{path}, item {number}")


def _parse_json(text: str, source: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no JSON value")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from error


def _table(text: str, path: Path) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None).readlines()
    above, delimiter, header = _find_header(lines, path)
    names = [name.strip().lower() for name in header]
    width = max(index for index, name in enumerate(names, start=1) if name)
    repeated = {name for name in names if name and names.count(name) > 1}
    require(not repeated, f"{path}, line {above + 1}: the column {min(repeated, default='')!r} comes twice.")

    reader = csv.reader(lines[above + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        source = f"{path}, line {above + 2 + reader.line_num}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(f"{source}: {error}. Check the row's quotation marks.") from error
        require(
            not any(cells[width:]),
            f"{source} has {len(cells)} cells, but the header has {width}. "
            f"Put quotation marks around text that holds a {delimiter!r}.",
        )
        if any(cells):
            yield Row({name: cell for name, cell in zip(names, cells, strict=False) if name}, source)


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line with a `prompt` cell, and that cell also settles the delimiter."""
    delimiters = "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    for index, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
        for delimiter in delimiters:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            if "prompt" in (cell.strip().lower() for cell in cells):
                return index, delimiter, cells
    raise InputError(f"{path} has no header with a column named 'prompt'.")


_READERS: dict[str, Callable[[str, Path], Iterator[Row]]] = {
    ".txt": _lines,
    ".csv": _table,
    ".tsv": _table,
    ".jsonl": _json_lines,
    ".json": _json,
}
