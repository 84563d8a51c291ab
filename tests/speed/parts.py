"""The command line of a benchmark that has several parts."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory


def run_parts(description: str, *parts: Callable[[Path], None]) -> None:
    """Runs the parts that the command line names, or else all, each in an empty folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(by_name))
    for name in parser.parse_args().parts:
        with TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))
