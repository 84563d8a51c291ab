"""The migration of a format 1 store.

It only adds files, under names that format 1 does not use, and changes `FORMAT` last. So a migration that is
killed leaves a whole format 1 store, and starts again from the top.
"""

import json
import zlib
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from visitbench.core.cohort import Cohort, CohortHeader, read_column, write_column
from visitbench.core.errors import InputError
from visitbench.core.files import new_file, write_text
from visitbench.core.fingerprints import Stamp, digest_of
from visitbench.core.names import DRUGS, NOTES
from visitbench.core.notes import Corpus
from visitbench.core.schema import Schema
from visitbench.core.summary import CohortSummary, Wording
from visitbench.evaluation.splitters import RandomSplits
from visitbench.store.cohorts import read_cohort, write_split
from visitbench.store.records import FORMAT, CohortRecord, Entrant, RunRecord, Trial, TrialSpec
from visitbench.store.sealed import read_sealed, write_sealed
from visitbench.store.store import RECORD, Store

Old = dict[str, Any]


def migrate(store: Store) -> None:
    try:
        with FileLock(store.root / "migration.lock"), ExitStack() as claims:
            if (store.root / "FORMAT").read_text().strip() != "1":
                return
            runs = sorted(store.root.glob("runs/*/run.json"))
            for path in runs:
                claims.enter_context(store.claim(path.parent.name))
            _add_records(store, runs)
            write_text(store.root / "FORMAT", f"{FORMAT}\n")
    except OSError as error:
        raise InputError(
            f"{store.root} is from visitbench 0.1, and cannot be brought up to date: {error.strerror}."
        ) from None


def _add_records(store: Store, runs: list[Path]) -> None:
    @cache
    def rows_of(cohort: str, seed: int, split: int, protocol: str) -> str:
        """Empty if the cohort is damaged. Its trials then say so when they are read, as they did before."""
        try:
            splitter = RandomSplits(seed=seed, choose_on_test=protocol == "published", joins_copies=False)
            return write_split(store, splitter.draw(read_cohort(store, cohort), split))
        except InputError:
            return ""

    for path in store.cohorts.glob("[!.]*/schema.json"):
        with suppress(ValueError, FileNotFoundError):
            _add_header(path.parent)
    for path in store.root.glob("trials/*/[!.]*/trial.json"):
        if text := read_sealed(path):
            old = json.loads(text)
            rows = rows_of(*(old["spec"][key] for key in ("cohort", "seed", "split", "protocol")))
            write_sealed(path.with_name(RECORD), _trial(old, path.parent, rows).model_dump_json())
    for path in runs:
        if text := read_sealed(path):
            old = json.loads(text)
            cohorts = []
            for cohort in old["cohorts"]:
                digest = cohort["summary"]["digest"]
                splits = [
                    rows_of(digest, old["seed"], split, old["protocol"]) for split in range(cohort["splits"])
                ]
                cohorts.append(_cohort_record(cohort, old, splits))
            store.write_run(RunRecord(**old | {"cohorts": cohorts, "searches": old["cells"], "format": 1}))
        else:
            write_text(path.with_name(RECORD), "")  # A damaged record stays known as one.


def _add_header(folder: Path) -> None:
    old = json.loads((folder / "schema.json").read_bytes())
    texts = read_column(folder / "notes.arrow")
    if drugs := old["drugs"]:
        own: Old = {"objective": "sets", "streams": {DRUGS: drugs}, "drug_labels": True}
        visits = len(read_column(folder / "drugs.offsets.arrow")) - 1
    else:
        visits = len(texts)
        own = {"objective": "labels", "streams": {NOTES: ()}, "reads_own": (NOTES,), "max_history": visits}
    with new_file(folder / "times.arrow") as draft:
        write_column(draft, np.zeros(visits))
    header = CohortHeader(described=Schema(**old | own, skips_empty=True), corpus=Corpus(texts).digest)
    write_text(folder / "cohort.json", header.model_dump_json())
    Cohort.load(folder)


def _trial(old: Old, folder: Path, rows: str) -> Trial:
    spec = old["spec"]
    changes = {
        "inputs": (DRUGS, NOTES),
        "data": spec["cohort"],
        "rows": rows,
        "seed": int(digest_of([spec["seed"], spec["split"]])[:7], 16),
        "protocol": "published",  # See `RunRecord.scoring`.
    }
    files = {name: _restamped(folder / name, size, crc) for name, (size, _, crc) in old["files"].items()}
    return Trial(**old | {"key": folder.name, "spec": TrialSpec(**spec | changes), "files": files})


def _restamped(path: Path, size: int, crc: int) -> Stamp:
    """A stamp that holds only if format 1's checksum does."""
    found = 0
    with suppress(FileNotFoundError), path.open("rb") as file:
        while block := file.read(1 << 22):
            found = zlib.crc32(block, found)
        if found == crc:
            return Stamp.of(path, portable=True)
    return Stamp("", size, 0, None)


def _cohort_record(old: Old, run: Old, rows: list[str]) -> CohortRecord:
    summary, settings = old["summary"], old["settings"]
    drugs = "next-visit drugs, repeats included" if settings["repeats"] else "new next-visit drugs"
    objective, stream, wording = {
        "prescriptions": (
            "sets",
            DRUGS,
            Wording(target=drugs, label="drug", published="orders visits by ID, not time"),
        ),
        "notes": (
            "labels",
            NOTES,
            Wording(target="disease risk from notes", published="cleans notes as DSLAM's authors did"),
        ),
    }[summary["task"]]
    splitter = RandomSplits(old["splits"], run["seed"], choose_on_test=run["protocol"] == "published")
    return CohortRecord(
        name=old["name"],
        settings=settings | {"drug_classes": "all"} | ({"max_history": 5000} if stream == NOTES else {}),
        summary=CohortSummary(**summary, objective=objective, wording=wording, inputs=(stream,)),
        design=splitter.design,
        rows=rows,
        models=[
            Entrant(**model, reference="", given=model["config"], inputs=(stream,)) for model in old["models"]
        ],
        left_out=old["left_out"],
    )
