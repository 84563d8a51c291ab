import gzip
import io
import re
import shutil
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.cohorts.making import ASPIRIN, INSULIN, table
from visitbench.core.errors import InputError
from visitbench_cohorts.reference.fetch import fetch, fetch_interactions
from visitbench_cohorts.reference.upstream import FILES, NDC_RXCUI, TWOSIDES


class Mirror(SimpleHTTPRequestHandler):
    def copyfile(self, source, destination):
        destination.write(source.read(10 if self.server.hangs_up else -1))

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def serve(folder, hangs_up=False):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), partial(Mirror, directory=folder)))
        server.hangs_up = hangs_up
        Thread(target=server.serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{server.server_port}/"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def coded(data):
    return table(data / "drugs.csv", "patient_id visit_id time ndc", [(1, 1, 1, ASPIRIN), (1, 2, 2, INSULIN)])


def unpacked(folder):
    return {path.name: gzip.decompress(path.read_bytes()) for path in folder.iterdir()}


def test_a_first_run_fetches_the_known_tables_and_shows_their_terms(
    build, coded, shared_data, serve, monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("BENCH_MIRROR", serve(shared_data / "upstream"))
    digest = build(coded).digest
    assert unpacked(tmp_path / "cache/reference") == unpacked(shared_data / "reference")
    assert "CC BY-NC-SA" in capsys.readouterr().err
    assert build(coded).digest == digest and not capsys.readouterr().err


def test_the_pinned_addresses_and_hashes_are_the_published_ones(shared_data):
    rows = [line.split(",") for line in (shared_data / "upstream/sources.csv").read_text().splitlines()[1:]]
    assert {(name, url, digest) for name, url, _, digest in rows} == {
        (file.name, file.url, file.sha256) for file in FILES if file is not TWOSIDES
    }


@pytest.mark.parametrize(
    ("mirror", "cause"),
    [
        (lambda serve, folder: str(folder), "wrong SHA-256"),
        (lambda serve, folder: serve(folder), "wrong SHA-256"),
        (lambda serve, folder: serve(folder, hangs_up=True), "Could not download"),
        (lambda serve, folder: serve(folder) + "elsewhere", "HTTP 404"),
        (lambda serve, folder: str(folder / "elsewhere"), "has no"),
    ],
)
def test_a_bad_download_names_the_file_and_leaves_nothing(serve, data, tmp_path, monkeypatch, mirror, cause):
    (data / NDC_RXCUI.name).write_text("{'not': 'the pinned file'}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError, match=cause) as caught:
        fetch(tmp_path / "tables", mirror(serve, data), print)
    assert NDC_RXCUI.name in str(caught.value)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(("kept", "cause"), [(None, "other interactions"), (60, "cut off")])
def test_the_file_without_a_hash_is_checked_by_what_it_gives(shared_data, tmp_path, kept, cause):
    mirror = shutil.copytree(shared_data / "upstream", tmp_path / "mirror", copy_function=shutil.copyfile)
    rows, member = b"a,b,effect\nCID000003015,CID000004011,C1\n", tarfile.TarInfo("bio-decagon-combo.csv")
    member.size = len(rows)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(rows))
    (mirror / TWOSIDES.name).write_bytes(packed.getvalue()[:kept])
    said = []
    fetch(tmp_path / "tables", str(mirror), said.append)
    assert re.search(f"{TWOSIDES.name}.*{cause}.*without drug interactions", said[-1])
    assert unpacked(tmp_path / "tables").keys() == unpacked(shared_data / "reference").keys() - {"ddi.csv.gz"}


def test_interactions_that_could_not_be_fetched_are_fetched_next_time(
    build, coded, shared_data, tmp_path, monkeypatch
):
    shutil.copytree(
        shared_data / "reference", tmp_path / "cache/reference", ignore=shutil.ignore_patterns("ddi*")
    )
    (tmp_path / "cache/reference").chmod(0o700)
    assert build(coded).cohort.schema.interactions is None
    fetch_interactions.cache_clear()
    monkeypatch.setenv("BENCH_MIRROR", str(shared_data / "upstream"))
    assert build(coded).cohort.schema.interactions is not None


def test_the_option_beats_the_datas_own_tables_which_beat_the_variable(
    build, coded, data, tmp_path, monkeypatch
):
    def giving(folder, code):
        return table(folder / "ndc_atc.csv", "ndc atc3", [(ASPIRIN, "N02B"), (INSULIN, code)]).parent

    monkeypatch.setenv("BENCH_REFERENCE", str(giving(tmp_path / "variable", "A10V")))
    assert build(coded).targets == [["A10V"]]
    giving(data / "reference", "A10D")
    assert build(coded).targets == [["A10D"]]
    assert build(coded, reference=giving(tmp_path / "option", "A10O")).targets == [["A10O"]]
    with pytest.raises(InputError, match=r"--reference names .* no reference tables"):
        build(coded, reference=tmp_path / "mistyped")
