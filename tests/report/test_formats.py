import pytest
from markdown_it import MarkdownIt

from tests.report.readers import AWKWARD, Page, csv_rows, pdflatex
from visitbench.core.words import slug
from visitbench.evaluation.intervals import mean_interval
from visitbench.report.formats import latex, markdown, spreadsheet
from visitbench.report.table import Cell, Column, Row, Table, estimate

TEXTS = [AWKWARD, r"[1cm] \input{/etc/passwd} ~#`x`", "*two\nlines\x1b[31m", "![x](y) &amp; -- λ ş ą 😀"]


def table_of(texts, scores=1, prose=False):
    columns = [Column(AWKWARD, numeric=False, prose=prose), *[Column("Score", AWKWARD)] * scores]
    rows = [Row([Cell(text), *[estimate(mean_interval([0.1, 0.2]), 3)] * scores]) for text in texts]
    return Table("t", "Title", AWKWARD, columns, rows, ["A long note. " * 40], [AWKWARD])


def test_latex_escapes_markup_and_spells_out_what_it_cannot_draw():
    assert latex.escape("<b>a&b_5%é β中") == r"\textless{}b\textgreater{}a\&b\_5\%\'{e} $\beta${[U+4E2D]}"


def test_awkward_long_and_wide_tables_compile_and_fit_the_page(tmp_path):
    many = [f"label {number}" for number in range(70)]
    tables = [
        table_of(TEXTS),
        table_of(many),
        table_of(many, scores=10),
        table_of(["key=0.001, " * 14] * 22, prose=True),
    ]
    paths = [tmp_path / f"{number}.tex" for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        path.write_text(latex.render(table), encoding="utf-8")
    assert all(f"{label} &" in paths[2].read_text() for label in many)
    log = pdflatex(tmp_path, paths)
    assert not [line for line in log.splitlines() if line.startswith("Overfull") or "too large" in line]


def test_markdown_renders_awkward_text_as_text():
    page = Page(MarkdownIt().enable("table").render(markdown.render(table_of(TEXTS))))
    assert all(text in page.text for text in (TEXTS[0], TEXTS[1], TEXTS[3]))
    assert page.tags.count("td") == 2 * len(TEXTS)
    assert not {"b", "em", "img", "code", "a"} & set(page.tags)


def test_csv_holds_no_formula_and_carries_the_caveats():
    (row,) = csv_rows(spreadsheet.render(table_of([AWKWARD])))
    assert row[f"'{AWKWARD}"] == row["Caveats"] == f"'{AWKWARD}"
    assert float(row[f"'{AWKWARD} Score"]) == pytest.approx(0.15)


def test_names_cannot_steer_or_share_a_file():
    names = ["new-drugs", "New-Drugs", "new_drugs", "../new-drugs", "中", "文", "", "x" * 300, "x" * 301]
    slugs = [slug(name) for name in names]
    assert slugs[0] == "new-drugs"
    assert len(set(slugs)) == len(names)
    assert all(
        0 < len(found) < 50 and found.replace("-", "").isalnum() and found.isascii() for found in slugs
    )
