"""The operating system's complaints, as plain messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from visitbench.core.errors import InputError


@contextmanager
def plain_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.") from None
