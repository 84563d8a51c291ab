"""CSV with one header row and unrounded numbers, for programs and spreadsheets."""

from visitbench.report.table import Table
from visitbench.results.outputs import csv_text


def render(table: Table) -> str:
    return csv_text(rows_of(table))


def rows_of(table: Table) -> list[tuple[object, ...]]:
    """The header first. The caveats stand in every row, so that no copied row loses them."""
    columns: list[list[object]] = []
    for place, column in enumerate(table.columns):
        data = [row.cells[place].data or {"": row.cells[place].text} for row in table.rows]
        title = column.full_title.rstrip("↑↓ ")
        for part in dict.fromkeys(["", *(part for found in data for part in found)]):
            columns.append([f"{title} {part}".strip(), *(found.get(part) for found in data)])
    if any(row.model for row in table.rows):
        columns.insert(1, ["Model ID", *(row.model for row in table.rows)])
    columns.append(["Caveats", *[" ".join(table.caveats)] * len(table.rows)])
    return list(zip(*columns, strict=True))
