import json
import re
import zlib
from dataclasses import replace

import pytest

from tests.report.readers import AWKWARD, Page, chromium, csv_rows, pdflatex, report
from tests.report.stores import FAILURE_MESSAGE, Experiment, build_run

CAVEAT, UNMAPPED = "Simulated patients", "Mrs Roe's own tablets"
MINE = "mine:R_and_Dé"
WAITING = {"finished": {"arci": []}}
"""With nothing finished there are no figures, which makes a report quick."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, drugs, notes):
    """A partly failed run under the published protocol, with a clean partner and awkward names."""
    out = tmp_path_factory.mktemp("out")
    schema = notes.schema.model_copy(update={"labels": (AWKWARD, "_hidden", r"$\frac$")})
    notes = replace(notes, examples=replace(notes.examples, schema=schema))
    summary = {"source": "MIMIC-III", "caveats": [f"{CAVEAT}."], "unmapped": {UNMAPPED: 3}}
    models = ["popularity", "retain", MINE, "arci-no-contrast", "arci"]
    models += ["arci[heads=2]", "arci[heads=8]", "arci[bce_weight=0]"]
    experiments = {
        "drugs": Experiment(drugs, models, finished={"retain": [1]}, failed=["retain"], summary=summary),
        f"../{AWKWARD}": Experiment(notes, ["tfidf", "svm", "dslam"], finished={"svm": []}, summary=summary),
    }
    build_run(out, {"drugs": Experiment(drugs, ["arci"], summary=summary)}, "<b>&_%")
    results = build_run(out, experiments, "<b>&_%-published", trials=2, protocol="published")
    assert report([results]) == [results.folder / "report.html"]
    return results.folder


def kinds(folder, pattern):
    return {re.sub(r"^drugs-|^.*-[0-9a-f]{6}-", "", path.stem) for path in folder.glob(pattern)}


def test_every_table_and_figure_is_written_in_every_format(folder):
    tables = {"cohorts", "classification", "ranking", "variants", "classification-paper", "ranking-paper"}
    tables |= {
        "controls",
        "protocols",
        "unfiltered",
        "risks",
        "labels",
        "hyperparameters",
        "filters",
        "calibration",
        "population",
    }
    figures = {
        "scores",
        "intents",
        "heads",
        "losses",
        "roc",
        "learning",
        "search",
        "cost",
        "flow",
        "reliability",
    }
    assert [kinds(folder, f"tables/*.{suffix}") for suffix in ("tex", "md", "csv")] == [tables] * 3
    assert [kinds(folder, f"figures/*.{suffix}") for suffix in ("pdf", "png")] == [figures] * 2
    assert {path.name for path in folder.parent.iterdir()} == {".store", folder.name}


def test_every_table_carries_the_caveats_and_the_protocol(folder):
    for path in [*folder.glob("tables/*"), folder / "report.html"]:
        text = path.read_text(encoding="utf-8")
        assert CAVEAT in text and "published protocol" in text, path.name


def readable(path):
    """A file's bytes and those of a PDF's compressed streams, but not the page's pictures."""
    content = re.sub(rb"base64,[^\"]*", b"", path.read_bytes())
    streams = re.findall(rb"stream\n(x.*?)\nendstream", content, re.DOTALL) if path.suffix == ".pdf" else []
    return b"".join([content, *map(zlib.decompress, streams)]).replace(b"\0", b"")


def test_the_shareable_folder_holds_nothing_about_a_patient(folder, drugs, notes):
    ids = [id_ for cohort in (drugs, notes) for ids in (cohort.patient_ids, cohort.visit_ids) for id_ in ids]
    private = {*map(str, ids), *notes.examples.notes, UNMAPPED[:7], FAILURE_MESSAGE[-8:]}
    everything = b"\n".join(readable(path) for path in folder.rglob("*") if path.is_file())
    assert [words for words in private if words.encode() in everything] == []


def test_the_page_keeps_awkward_names_as_text_and_needs_no_network(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert all(words in page.text for words in (AWKWARD, "<b>&_%-published", "R_and_Dé", "(1/3)", "(0/3)"))
    assert not {"b", "script"} & set(page.tags)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert all(f'id="{address[1:]}"' in html for address in page.addresses if address.startswith("#"))


def test_the_tables_compile_and_fit_the_page(folder, tmp_path):
    log = pdflatex(tmp_path, sorted(folder.glob("tables/*.tex")))
    assert not re.findall("Overfull.*|.*too large.*|.*multiply defined.*|Missing character.*", log)


def test_the_page_fits_a_desktop_and_a_phone(folder, tmp_path):
    counts = [len(list(folder.glob(pattern))) for pattern in ("figures/*.png", "tables/*.csv")]
    seen = chromium(tmp_path, folder / "report.html", (1280, 360))
    for width in (1280, 360):
        assert f"{width}: {json.dumps([True, *counts], separators=(',', ':'))};" in seen


def test_a_new_report_removes_stale_files_but_not_the_users(run_of, tmp_path, drugs):
    (page,) = report([run_of("arci", **WAITING)])
    (page.parent / "tables" / "mine.tex").write_text("mine")
    report([build_run(tmp_path, {"renamed": Experiment(drugs, ["arci"], **WAITING)})])
    names = {path.name for path in page.parent.glob("tables/*")}
    assert {"mine.tex", "renamed-ranking.tex"} <= names
    assert not [name for name in names if name.startswith("c-")]


def test_runs_on_different_files_get_no_protocol_audit(run_of):
    run = {"name": "study-published", "protocol": "published"}
    run_of("arci", run=run, summary={"files": {"visits.csv": "other"}})
    (page,) = report([run_of("arci", **WAITING)])
    assert not list(page.parent.glob("tables/*protocols*"))
    assert "study-published was made from other files" in page.read_text(encoding="utf-8")


def test_mimic_and_aki_stand_side_by_side_only_when_joined(run_of):
    mimic = run_of("arci", run={"name": "mimic_full"}, summary={"caveats": ["A demo."]}, **WAITING)
    aki = run_of("popularity", run={"name": "site-b", "suite": "aki"})
    report([aki, mimic])
    path = mimic.folder / "tables" / "side_by_side-new-drugs.csv"
    arci, popularity = csv_rows(path.read_text(encoding="utf-8"))
    (own,) = csv_rows((aki.folder / "tables" / "c-classification.csv").read_text(encoding="utf-8"))
    assert popularity["site-b (own table) PRAUC"] == own["PRAUC"]
    assert (arci["site-b (own table) PRAUC"], arci["mimic_full (own table) PRAUC splits"]) == ("n/a", "0")
    assert "[mimic_full (own table)] A demo." in arci["Caveats"]
    report([mimic], joined=False)
    assert not path.exists()
