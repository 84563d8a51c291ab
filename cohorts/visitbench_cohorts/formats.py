"""The kinds of data that can be read, told apart by their files' names alone."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visitbench.core.errors import InputError

FORMATS = {
    "MIMIC-III": "A folder with ADMISSIONS and PRESCRIPTIONS, or NOTEEVENTS and DIAGNOSES_ICD",
    "MIMIC-IV": "A folder with hosp/; for notes, also MIMIC-IV-Note's discharge table",
    "OMOP": "A folder with drug_exposure, condition_occurrence, visit_occurrence and others of the CDM",
    "MEDS": "A folder with data/**/*.parquet and metadata/",
    "n2c2": "The 2014 risk factor records, as folders of XML or their tar.gz archives (notes)",
    "own table": "CSV, TSV, Parquet or xlsx, with a row for each drug or note; or a folder of such tables",
}

_TABLE = re.compile(r"(.+?)\.(?:(?:csv|tsv|txt)(?:\.gz)?|parquet|xlsx|xls)", re.IGNORECASE)
_ONLY_MIMIC = {"admissions", "diagnoses_icd", "noteevents", "discharge"}
_MIMIC = _ONLY_MIMIC | {"prescriptions", "procedures_icd", "patients", "icustays"}
_ONLY_OMOP = {"drug_exposure", "condition_occurrence", "procedure_occurrence", "visit_occurrence"}
_OMOP = _ONLY_OMOP | {"concept", "person", "death"}
_DEPTH = 6  # `wget -r` leaves physionet.org/files/NAME/VERSION/, then hosp/ or MEDS's data/train/

N2C2_RECORD = re.compile(r"(\d+)-(\d+)\.xml", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    reader: str
    """A module of `sources`."""
    tables: dict[str, Path]
    """The files that have a set role, by their lower-case names without endings."""
    parts: tuple[Path, ...] = ()
    """The files whose names mean nothing: shards, records or own tables."""
    named: tuple[Path, ...] = ()
    """Those of them that --data names itself."""

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.tables.values(), *self.parts)


def table_name(path: Path) -> str | None:
    """`admissions` for `ADMISSIONS.csv.gz`; None for a file that is no table."""
    match = _TABLE.fullmatch(path.name)
    return match[1].lower() if match else None


def files_under(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """Files in sorted order, without hidden ones, spreadsheets' lock files or reference tables."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = Path(entry.path)
        if entry.name.startswith((".", "~$", "__")):
            continue
        if entry.is_file():
            yield path
        elif depth and entry.name != "reference" and entry.is_dir() and os.access(path, os.R_OK):
            yield from files_under(path, depth - 1)


def _by_name(files: Sequence[Path], names: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in files:
        if (name := table_name(path)) in names:
            first = found.setdefault(name, path)
            if path not in (first, first.with_name(f"{first.name}.gz")):
                raise InputError(f"Both {first} and {path} hold the {name} table. Give one copy of the data.")
    return found


def _n2c2_files(files: Sequence[Path]) -> tuple[Path, ...]:
    archives = [path for path in files if path.name.endswith((".tar.gz", ".tgz"))]
    named = [path for path in archives if "riskfactors" in path.name.lower()]
    records = [path for path in files if N2C2_RECORD.fullmatch(path.name)]
    # Archives under other names count only where there is nothing else to read.
    return tuple(records + named or ([] if any(map(table_name, files)) else archives))


def _meds_shards(folder: Path) -> list[Path]:
    """The Parquet files under a `data` folder, unless a table of the user's own lies nearer."""
    tables = [path for path in files_under(folder) if table_name(path) and path.suffix != ".txt"]
    if any(path.parent == folder for path in tables) and not (folder / "metadata").is_dir():
        return []
    under_data = [
        path for path in tables if "data" in (folder.resolve().name, *path.relative_to(folder).parts)
    ]
    return [path for path in under_data if path.suffix == ".parquet" and path.parent.name != "metadata"]


def _own(data: Sequence[Path]) -> Source:
    tables: list[Path] = []
    labels: list[Path] = []
    for path in data:
        beside = [file for file in files_under(path if path.is_dir() else path.parent, 0) if table_name(file)]
        labels += [file for file in beside if table_name(file) == "labels"]
        tables += beside if path.is_dir() else [path]
    parts = tuple(dict.fromkeys(path for path in tables if path not in labels))
    if not parts:
        raise InputError(f"No data found in {', '.join(map(str, data))}. It may be: {', '.join(FORMATS)}.")
    return Source("own", _by_name(labels, {"labels"}), parts, tuple(path for path in parts if path in data))


def recognise(data: Sequence[Path]) -> Source:
    for path in data:
        if not path.exists():
            raise InputError(f"The data {path} does not exist.")
    files = list(dict.fromkeys(f for path in data for f in (files_under(path) if path.is_dir() else [path])))
    names = set(map(table_name, files))
    records = _n2c2_files(files)
    shards = tuple(shard for path in data if path.is_dir() for shard in _meds_shards(path))
    found = {}
    if names & _ONLY_OMOP:
        found["OMOP"] = Source("omop", _by_name(files, _OMOP))
    # A single file is the user's own table, whatever its name.
    if names & _ONLY_MIMIC and files != list(data[:1]):
        found["MIMIC"] = Source("mimic", _by_name(files, _MIMIC))
    if records:
        found["n2c2"] = Source("n2c2", {}, records)
    if shards and not names & (_ONLY_OMOP | _ONLY_MIMIC):
        found["MEDS"] = Source("meds", {}, shards)
    if len(found) > 1:
        raise InputError(f"The data holds both {' and '.join(found)} files. Give the folder of one of them.")
    return found.popitem()[1] if found else _own(data)
