"""Booktabs tables that plain pdflatex compiles, with the packages `booktabs` and `graphicx`."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from visitbench.core.words import code_point, one_line
from visitbench.report.table import Cell, Column, Row, Table

_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # A row that starts with one of these would become an argument of the `\\` before it.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "–": "--", "—": "---"},
    **{"‘": "`", "’": "'", "“": "``", "”": "''", "\N{NO-BREAK SPACE}": "~", "°": r"$^\circ$", "µ": r"$\mu$"},
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≤": r"$\leq$", "≥": r"$\geq$"},
    **{"↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"$^\dagger$", "‡": r"$^\ddagger$", "§": r"$^\S$"},
    **{letter: letter for letter in "ßæÆœŒøØłŁı"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)")

_LINES_IN_FLOAT = 31
_CHARACTERS_IN_PROSE = 45
_COLUMNS_IN_NARROW_FLOAT = 5
_COLUMNS_IN_ONE_LINE = 7
"""With more, each interval goes under its mean, or the type would have to shrink too far."""
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", one_line(text)).replace("--", "-\0-")))


def _character(character: str) -> str:
    """What pdflatex has no glyph for is shown by its code point."""
    if character == "\0":  # Keeps two hyphens from becoming a dash.
        return "{}"
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{base}}}"
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    return f"{{{code_point(character)}}}"


def render(table: Table) -> str:
    """One float, or several where the rows would not fit a page."""
    floats = (_float(table, rows, number) for number, rows in enumerate(_pages(table)))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}", *(line for f in floats for line in f), ""])


def _pages(table: Table) -> Iterator[list[Row]]:
    page: list[Row] = []
    used, height = 0.0, 1.5 if len(table.columns) > _COLUMNS_IN_ONE_LINE else 1
    for row in table.rows:
        prose = [cell.text for cell, column in zip(row.cells, table.columns, strict=True) if column.prose]
        lines = height + max(map(len, prose), default=0) // _CHARACTERS_IN_PROSE
        if page and used + lines > _LINES_IN_FLOAT:
            yield page
            page, used = [], 0
        page.append(row)
        used += lines
    yield page


def _float(table: Table, rows: Sequence[Row], page: int) -> Iterator[str]:
    kind = "table*" if len(table.columns) > _COLUMNS_IN_NARROW_FLOAT else "table"
    caption = " ".join([f"{table.title}{' (continued)' if page else ''}.", table.caption, *table.caveats])
    stacked = len(table.columns) > _COLUMNS_IN_ONE_LINE
    wraps = [
        column.prose and any(len(row.cells[place].text) > _CHARACTERS_IN_PROSE for row in rows)
        for place, column in enumerate(table.columns)
    ]
    yield rf"\begin{{{kind}}}[tp]"
    yield r"\centering"
    yield rf"\caption{{{escape(caption)}}}"
    yield rf"\label{{tab:{table.name}{f'-{page + 1}' if page else ''}}}"
    yield r"\smallskip\small\setlength{\tabcolsep}{5pt}"
    yield _SHRINK_TO_FIT
    yield rf"\begin{{tabular}}{{{''.join(map(_alignment, table.columns, wraps))}}}"
    yield r"\toprule"
    yield from _group_headings(table)
    yield _line([escape(column.title) for column in table.columns])
    for _, section in groupby(rows, lambda row: row.section):
        yield r"\midrule"
        for row in section:
            yield _line([_cell(cell, wrap, stacked) for cell, wrap in zip(row.shown, wraps, strict=True)])
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    if table.notes:
        notes = escape(" ".join(table.notes))
        yield rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}"
    yield rf"\end{{{kind}}}"


def _alignment(column: Column, wraps: bool) -> str:
    return r"p{0.55\linewidth}" if wraps else "r" if column.numeric else "l"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \tabularnewline"


def _group_headings(table: Table) -> Iterator[str]:
    if not table.groups:
        return
    yield _line([rf"\multicolumn{{{span}}}{{c}}{{{escape(group)}}}" for group, span in table.groups])
    end = 0
    for group, span in table.groups:
        end += span
        if group:
            yield rf"\cmidrule(lr){{{end - span + 1}-{end}}}"


def _cell(cell: Cell, wraps: bool, stacked: bool) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    small = " ".join(filter(None, [cell.spread and rf"$\pm${cell.spread}", cell.aside]))
    # A number's mark takes no room, so that the digits of a column stay in line.
    mark = rf"\rlap{{{escape(cell.mark)}}}" if cell.mark and cell.data else escape(cell.mark)
    if small and stacked:
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}{mark}\\[-3pt]\scriptsize {small}\end{{tabular}}"
    return (r"\raggedright " if wraps else "") + text + (rf"{{\scriptsize\,{small}}}" if small else "") + mark
