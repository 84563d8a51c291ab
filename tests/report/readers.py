"""Read the report's files as their users' programs would."""

import csv
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from visitbench.report.build import write_report
from visitbench.report.formats import spreadsheet
from visitbench.report.studies import studies_of
from visitbench.results.scores import score_rows, score_run

AWKWARD = "=<b>R&D_5%</b> $x^2$ [red]é|ü*β中"


def study_of(results, corrected=False):
    return studies_of(score_run(results, corrected))[0]


def rows_of(results):
    return score_rows(score_run(results))


def report(runs, corrected=True, joined=True):
    scored = [(results, score_run(results, corrected)) for results in runs]
    return [written.page for written in write_report(scored, joined)]


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def by_model(table):
    return {row["Model ID"]: row for row in csv_rows(spreadsheet.render(table))}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def _program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def pdflatex(folder, tables):
    """Compile these files in a plain article, and return the log."""
    body = "\n".join(table.read_text(encoding="utf-8") + r"\clearpage" for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (folder / "paper.tex").write_text(
        rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    command = [_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


_MEASURE = """<body><script>
function measure(frame) {
  const page = frame.contentDocument, images = [...page.images];
  const found = [page.documentElement.scrollWidth <= frame.width, images.filter(i => i.naturalWidth).length,
                 page.querySelectorAll("table, svg").length];
  document.body.append(`${frame.width}: ${JSON.stringify(found)};`);
}
</script>"""


def chromium(folder, page, widths):
    """Open a local page in frames of these widths, since a window cannot be as narrow as a phone.

    Returns, as `WIDTH: [fits, images shown, tables and diagrams];`, what each frame holds.
    """
    frames = (
        f'<iframe width={w} height=800 onload="measure(this)" src="{page.as_uri()}"></iframe>' for w in widths
    )
    (folder / "frames.html").write_text(_MEASURE + "".join(frames))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * root]
    # Chromium looks for a route to the internet whatever its flags, so where possible it gets no network.
    can_unshare = root and shutil.which("unshare") and subprocess.call(["unshare", "--net", "true"]) == 0
    offline = ["unshare", "--net"] if can_unshare else []
    flags += [f"--user-data-dir={folder / 'profile'}", "--dump-dom", (folder / "frames.html").as_uri()]
    done = subprocess.run(
        [*offline, _program("chromium"), *flags], capture_output=True, text=True, timeout=120, check=True
    )
    return done.stdout
