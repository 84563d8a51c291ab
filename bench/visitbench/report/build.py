"""Write a run's tables, figures and page into its shareable folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from visitbench.core.files import new_file
from visitbench.core.names import PUBLISHED
from visitbench.report.contents import Exhibit, chapter
from visitbench.report.findings import findings
from visitbench.report.formats import latex, markdown, spreadsheet
from visitbench.report.pages import render_page
from visitbench.report.papers.joined import side_by_side
from visitbench.report.studies import studies_of
from visitbench.report.study import Study
from visitbench.report.table import Table
from visitbench.report.tables.cohorts import attributed_caveats, statistics
from visitbench.results.outputs import replace_report, write_outputs
from visitbench.results.runs import Results
from visitbench.results.scores import CohortScores, score_run

PAGE = "report.html"
_FORMATS = {"tex": latex.render, "md": markdown.render, "csv": spreadsheet.render}


class Report(NamedTuple):
    page: Path
    tables: list[Table]


def write_report(runs: Sequence[tuple[Results, Sequence[CohortScores]]], joined: bool = True) -> list[Report]:
    """With `joined`, runs that a paper shows side by side are also put so."""
    studies = {results.run.name: studies_of(scores) for results, scores in runs}
    reports = []
    for results, scores in runs:
        write_outputs(results, scores)
        partner = _partner_name(results)
        partners = studies.get(partner) or _load(results, partner, scores[0].corrected)
        partners = [study for study in partners if study.run.protocol != results.run.protocol]
        shared = list(side_by_side(studies[results.run.name], list(studies.values()))) if joined else []
        reports.append(_write(results, studies[results.run.name], partners, shared))
    return reports


def _partner_name(results: Results) -> str:
    name = results.run.name
    return name + PUBLISHED if results.run.protocol == "clean" else name.removesuffix(PUBLISHED)


def _load(beside: Results, name: str, corrected: bool) -> list[Study]:
    if name not in beside.store.run_names() or (run := beside.store.run(name)) is None:
        return []
    return studies_of(score_run(Results.of(beside.store, run), corrected))


def _write(results: Results, studies: list[Study], partners: list[Study], shared: list[Table]) -> Report:
    by_name = {study.cohort.name: study for study in studies}
    overview = [statistics("cohorts", by_name), *shared]
    chapters = [chapter(study, partners) for study in studies]
    exhibits = [*overview, *(exhibit for found in chapters for exhibit in found.exhibits)]
    files = dict(file for exhibit in exhibits for file in _files(exhibit))
    files[PAGE] = render_page(
        PAGE,
        run=results.run,
        findings=list(map(findings, studies)),
        caveats=attributed_caveats(by_name),
        overview=overview,
        chapters=chapters,
    ).encode()

    paths = {results.folder / name: content for name, content in files.items()}
    # Listed before they are written, so that an interruption leaves no file that a later report overlooks.
    replace_report(results.store.run_folder(results.run.name), results.folder, paths)
    for path, content in paths.items():
        with new_file(path) as draft:
            draft.write_bytes(content)
    return Report(results.folder / PAGE, [exhibit for exhibit in exhibits if isinstance(exhibit, Table)])


def _files(exhibit: Exhibit) -> Iterator[tuple[str, bytes]]:
    if isinstance(exhibit, Table):
        for suffix, render in _FORMATS.items():
            yield f"tables/{exhibit.name}.{suffix}", render(exhibit).encode()
    else:
        yield f"figures/{exhibit.name}.pdf", exhibit.pdf
        yield f"figures/{exhibit.name}.png", exhibit.png
