"""CSV and its kin, plain or gzipped, as a stream."""

import csv
import io
import re
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, TypeVar

import pyarrow as pa
from pyarrow import csv as arrow_csv

from visitbench.core.errors import InputError
from visitbench.core.limits import NOTE_LENGTH
from visitbench_cohorts.tables.grid import HEADER_ROWS, Grid

T = TypeVar("T")

_SEPARATORS = ",;\t|"
_BLOCK = 4 << 20
_RELEASE_SECONDS = 10
_ESCAPED_QUOTE = rb'\\"[^",;\t|\r\n]'
_END = "visitbench marks the end of the file"


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


class _Marked(io.RawIOBase):
    """A stream with one more line. Arrow accepts a file that ends inside a quote, but the line is lost."""

    def __init__(
        self, file: pa.NativeFile, name: str, quoted: bool, abandoned: Event, errors: list[Exception]
    ) -> None:
        self._file = file
        self._name = name
        self._quoted = quoted
        self._abandoned = abandoned
        self._errors = errors
        self._ending = f"\n{_END}\n".encode()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if self._abandoned.is_set():
            return b""
        try:
            block = self._file.read(size)
        except OSError as error:
            self._errors.append(error.with_traceback(None))  # A traceback would keep this stream alive.
            return b""
        if self._quoted and b'\\"' in block and re.search(_ESCAPED_QUOTE, block):
            advice = "Save it with doubled quotes, as R's write.csv and pandas do"
            self._errors.append(InputError(f"{self._name} puts a backslash before its quotes. {advice}."))
            return b""
        room = size - len(block)
        ending, self._ending = self._ending[:room], self._ending[room:]
        return block + ending


class _Loans:
    """The Python objects that Arrow holds while it reads one file.

    Its thread reads ahead, and aborts the process if it still touches Python when Python exits. So the
    reading ends only when Arrow has let go of them all.
    """

    def __init__(self, path: Path) -> None:
        self._name = path.name
        self._file = _open(path)
        self._abandoned = Event()
        self._errors: list[Exception] = []
        self._lent: list[weakref.ref[Any]] = []
        self._returned: SimpleQueue[object] = SimpleQueue()

    def lend(self, thing: T) -> T:
        # `put` is written in C, so Arrow's thread runs no more Python once it has been called.
        self._lent.append(weakref.ref(thing, self._returned.put))
        return thing

    def stream(self, quoted: bool) -> pa.NativeFile:
        """It is buffered, so that the blocks which Arrow keeps are its own copies."""
        marked = self.lend(_Marked(self._file, self._name, quoted, self._abandoned, self._errors))
        return pa.input_stream(marked, compression=None, buffer_size=_BLOCK)

    def close(self) -> None:
        self._abandoned.set()
        with suppress(Empty):
            for _ in self._lent:
                self._returned.get(timeout=_RELEASE_SECONDS)
        self._file.close()
        if self._errors:
            raise self._errors[0]


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    """Arrow's messages quote rows, so they are replaced."""
    try:
        yield
    except (OSError, UnicodeDecodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in str(error):
            problem = "is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')"
        elif isinstance(error, pa.ArrowInvalid):
            problem = (
                f"has a quote that is not closed, or a cell over the limit of {NOTE_LENGTH.most:,} characters"
            )
        elif error.errno:
            raise
        else:
            problem = "is cut off or damaged. Copy or download it again"
        raise InputError(f"{path.name} {problem}.") from None


def _read(
    path: Path, separator: str, quoted: bool, width: int, lines: int, rows: int, positions: Sequence[int]
) -> Generator[pa.RecordBatch]:
    """The rows below a header that ends after this many lines, or `rows` as a spreadsheet counts them."""
    ended, faults = [], []

    def on_odd_row(row: arrow_csv.InvalidRow) -> str:
        if row.text == _END:
            ended.append(True)
        elif row.text.strip(f"{_SEPARATORS} "):
            cause = "Is the file cut off, or is a quote or separator out of place?"
            found = f"{row.actual_columns} cells where the header has {width}"
            faults.append(InputError(f"{path.name}, row {row.number - lines + rows}: {found}. {cause}"))
            return "error"
        return "skip"

    names, wanted = list(map(str, range(width))), list(map(str, positions))
    with _plain_errors(path), closing(_Loans(path)) as loans:
        try:
            yield from arrow_csv.open_csv(
                loans.stream(quoted),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=_BLOCK, skip_rows=lines, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    quote_char=quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=loans.lend(partial(on_odd_row)),
                ),
                arrow_csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            if not faults:
                raise
    if faults:
        raise faults[0]
    if not ended:
        raise InputError(f"{path.name} ends inside a quote: it is cut off, or a quote is not closed.")


def grids(path: Path, bare_tabs: bool = False) -> Iterator[Grid]:
    """With `bare_tabs`, quotes are plain characters in a tab-separated file whose first line has none."""
    with _plain_errors(path), io.TextIOWrapper(_open(path), "utf-8-sig", newline="") as file:
        top = list(islice(iter(partial(file.readline, _BLOCK), ""), HEADER_ROWS))
    for separator in _SEPARATORS:
        quoted = not (bare_tabs and separator == "\t" and '"' not in "".join(top[:1]))
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # a cell too long to be a header
            for row, cells in enumerate(reader, 1):
                yield Grid(
                    cells, row + 1, partial(_read, path, separator, quoted, len(cells), reader.line_num, row)
                )
