"""GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable

from visitbench.core.words import one_line
from visitbench.report.table import Cell, Table

_MARKUP = re.compile(r"[\\`*_\[\]|$~#]")


def escape(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)


def render(table: Table) -> str:
    grid = [
        _line(escape(column.full_title) for column in table.columns),
        _line("---:" if column.numeric else ":---" for column in table.columns),
        *(_line(map(_cell, row.shown)) for row in table.rows),
    ]
    blocks = [
        f"**{escape(table.title)}.** {escape(table.caption)}",
        *(f"> {escape(caveat)}" for caveat in table.caveats),
        "\n".join(grid),
        escape(" ".join(table.notes)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
    return " ".join(filter(None, [text, cell.spread and f"± {cell.spread}", cell.mark, cell.aside]))
