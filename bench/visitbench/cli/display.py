"""What the commands' output shares."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def console() -> Console:
    """Users' text is shown as it is, never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    """A line that the terminal wraps, so that paths and commands can be copied whole."""
    print(message, flush=True)


def show_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], numbers_from: int = 99
) -> None:
    columns = (
        Column(header, justify="right" if place >= numbers_from else "left", overflow="fold")
        for place, header in enumerate(headers)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    terminal = console()
    terminal.print(title, style="bold")
    terminal.print(table)
    terminal.print()
