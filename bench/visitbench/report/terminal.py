"""Each cohort's main table, for a terminal or a log file."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from visitbench.core.words import one_line, sentence, unique
from visitbench.report.grid import BOLD_NOTE, control_note, legend
from visitbench.report.inputs import imports, note_reading
from visitbench.report.studies import studies_of
from visitbench.report.study import Study
from visitbench.report.table import Cell, Table
from visitbench.report.tables.scores import main_tables
from visitbench.results.runs import Results
from visitbench.results.scores import CohortScores

_ASCII = str.maketrans({"±": "~", "†": "v", "‡": "!", "§": "+", "↑": "^", "↓": "v", "–": "-", "−": "-"})
_WIDEST_NAME = 30


def print_results(console: Console, results: Results, scores: Sequence[CohortScores]) -> None:
    def say(words: str, style: str = "") -> None:
        _print(console, _text(console, words, style))

    said: set[str] = set()
    for study in studies_of(scores):
        notes = []
        console.print()
        say(f"{study.setting} {study.averaging}", "bold")
        if table := next(main_tables(study), None):
            notes = _notes(study, table)
            for part in _parts(console, table):
                console.print()
                _print(console, part)
        console.print()
        for line in (*notes, *study.absences, *study.caveats):
            if line not in said:
                say(line, "dim" if line in notes else "yellow")
                said.add(line)
    for name, reason in results.run.skipped.items():
        console.print()
        say(f"Skipped cohort {name}: {sentence(reason)}", "yellow")


def _notes(study: Study, table: Table) -> list[str]:
    """What the marks mean, in the terminal's terms: a star for bold, and models by ID."""
    notes = ["* The best." if note == BOLD_NOTE else note for note in legend(study, table.rows)]
    if (control := study.best("control")) and control_note(study, control.title) in table.notes:
        notes.append(control_note(study, control.name))
    return unique([*notes, study.tuning, note_reading(study, study.models), *imports(study, study.models)])


def _print(console: Console, content: Text | RichTable) -> None:
    """Without the spaces that Rich leaves at the ends of lines."""
    for segments in console.render_lines(content, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Rich reads no markup in a `Text`."""
    if console.options.ascii_only:
        words = words.translate(_ASCII).encode("ascii", "backslashreplace").decode()
    return Text(one_line(words), style)


def _words(cell: Cell) -> str:
    """A log file has no bold, so the best gets a star too."""
    spread = f"±{cell.spread.removeprefix('0')}" if cell.spread else ""
    return f"{cell.text}{spread}{'*' if cell.bold else ''}{cell.mark} {cell.aside}".rstrip()


def _parts(console: Console, table: Table) -> Iterator[RichTable]:
    """One for each group of columns, split further where the terminal is too narrow."""
    head = [column.title for column in table.columns]
    kind = table.title.split()[0]
    head[0] = max([kind, *(column.group or "" for column in table.columns)], key=len)
    body = [[row.model + row.cells[0].mark, *map(_words, row.cells[1:])] for row in table.rows]
    widths = [max(map(len, column)) + 1 for column in zip(head, *body, strict=True)]
    room = console.width - min(widths[0], _WIDEST_NAME) + 1
    for group, run in groupby(range(1, len(head)), lambda place: table.columns[place].group):
        for places in _fitted(list(run), widths, room):
            part = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
            part.add_column(_text(console, group or kind), overflow="fold")
            for place in places:
                part.add_column(_text(console, head[place]), no_wrap=True)
            for row, words in zip(table.rows, body, strict=True):
                part.add_row(
                    *(_text(console, words[at], "bold" if row.cells[at].bold else "") for at in (0, *places))
                )
            yield part


def _fitted(places: list[int], widths: Sequence[int], room: int) -> list[list[int]]:
    """As few runs of columns as fit, about equally long."""
    for count in range(1, len(places)):
        size = ceil(len(places) / count)
        runs = [places[start : start + size] for start in range(0, len(places), size)]
        if all(sum(widths[place] for place in run) <= room for run in runs):
            return runs
    return [[place] for place in places]
