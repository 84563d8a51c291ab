"""Write a run's tables, figures and page into its shareable folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from visitbench.core.files import new_file
from visitbench.report.contents import Exhibit, chapter
from visitbench.report.formats import latex, markdown, spreadsheet
from visitbench.report.pages import render_page
from visitbench.report.study import Study
from visitbench.report.table import Table
from visitbench.report.tables.cohorts import attributed_caveats, statistics
from visitbench.report.tables.joined import side_by_side
from visitbench.sweep.outputs import replace_report, write_outputs
from visitbench.sweep.request import PUBLISHED
from visitbench.sweep.results import Results
from visitbench.sweep.scores import score_rows

PAGE = "report.html"
_FORMATS = {"tex": latex.render, "md": markdown.render, "csv": spreadsheet.render}
_JOINED_SUITES = ("mimic_full", "aki")


def write_report(runs: list[Results], corrected: bool = True, joined: bool = True) -> list[Path]:
    """Returns the pages. With `joined`, runs of the ARCI paper's two suites are also put side by side."""
    studies = {r.run.name: Study.all_of(r, write_outputs(r, corrected), corrected) for r in runs}
    pages = []
    for results in runs:
        partner = _partner_name(results)
        partners = studies.get(partner) or _load(results, partner, corrected)
        partners = [study for study in partners if study.run.protocol != results.run.protocol]
        pair = _pair(results, runs) if joined else []
        shared = list(side_by_side([studies[side.run.name] for side in pair])) if pair else []
        pages.append(_write(results, studies[results.run.name], partners, shared))
    return pages


def _partner_name(results: Results) -> str:
    name = results.run.name
    return name + PUBLISHED if results.run.protocol == "clean" else name.removesuffix(PUBLISHED)


def _load(beside: Results, name: str, corrected: bool) -> list[Study]:
    if name not in beside.store.run_names() or (run := beside.store.run(name)) is None:
        return []
    results = Results.of(beside.store, run)
    return Study.all_of(results, score_rows(results), corrected)


def _pair(results: Results, runs: Sequence[Results]) -> list[Results]:
    """This run and one of the other suite, under the same protocol; the one with the suite's name if any."""
    if results.run.suite not in _JOINED_SUITES:
        return []
    (wanted,) = set(_JOINED_SUITES) - {results.run.suite}
    others = [r for r in runs if (r.run.suite, r.run.protocol) == (wanted, results.run.protocol)]
    if not others:
        return []
    other = min(others, key=lambda r: r.run.name.removesuffix(PUBLISHED) != wanted)
    return sorted([results, other], key=lambda r: _JOINED_SUITES.index(r.run.suite))


def _write(results: Results, studies: list[Study], partners: list[Study], shared: list[Table]) -> Path:
    by_name = {study.cohort.name: study for study in studies}
    overview = [statistics("cohorts", by_name), *shared]
    chapters = [chapter(study, partners) for study in studies]
    exhibits = [*overview, *(exhibit for found in chapters for exhibit in found.exhibits)]
    files = dict(file for exhibit in exhibits for file in _files(exhibit))
    files[PAGE] = render_page(
        PAGE, run=results.run, caveats=attributed_caveats(by_name), overview=overview, chapters=chapters
    ).encode()

    paths = {results.folder / name: content for name, content in files.items()}
    # Listed before they are written, so that an interruption leaves no file that a later report overlooks.
    replace_report(results.store.run_folder(results.run.name), results.folder, paths)
    for path, content in paths.items():
        with new_file(path) as draft:
            draft.write_bytes(content)
    return results.folder / PAGE


def _files(exhibit: Exhibit) -> Iterator[tuple[str, bytes]]:
    if isinstance(exhibit, Table):
        for suffix, render in _FORMATS.items():
            yield f"tables/{exhibit.name}.{suffix}", render(exhibit).encode()
    else:
        yield f"figures/{exhibit.name}.pdf", exhibit.pdf
        yield f"figures/{exhibit.name}.png", exhibit.png
