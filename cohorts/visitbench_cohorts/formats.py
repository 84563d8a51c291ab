"""The kinds of data that can be read, told apart by their files' names alone."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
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
_NUMBERED = re.compile(r"(.+?)(?:[-_. ]*(?:part|shard|chunk)?[-_. ]*\d+)*")
_PACKED = {
    "an archive. Unpack it, and give the folder": (
        ".zip",
        ".tar",
        ".tar.gz",
        ".tgz",
        ".7z",
        ".rar",
        ".bz2",
        ".xz",
    ),
    "a database or a statistics program's file. Export its tables as CSV or Parquet": (
        *(".db", ".sqlite", ".sqlite3", ".duckdb", ".mdb", ".accdb", ".sql", ".bak"),
        *(".sas7bdat", ".dta", ".sav", ".rds", ".rdata"),
    ),
}
_INTERMEDIATE = {"pre_meds", "raw_input"}
"""Where the MEDS ETLs keep their source's tables."""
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
    shards: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    """OMOP's tables, each in one file or several."""

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.tables.values(), *self.parts, *chain.from_iterable(self.shards.values()))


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


def _omop_tables(files: Sequence[Path]) -> dict[str, tuple[Path, ...]]:
    """A table is one file, numbered files, or a folder of any files."""
    whole = _by_name(files, _OMOP)
    shards: dict[str, list[Path]] = {}
    for path in files:
        if (name := table_name(path)) and name not in _OMOP and path.suffix != ".txt":
            stem = _NUMBERED.fullmatch(name)
            names = [
                stem[1] if stem else name,
                *(folder.name.lower().partition(".")[0] for folder in path.parents[:2]),
            ]
            if table := next((name for name in names if name in _OMOP), None):
                shards.setdefault(table, []).append(path)
    if both := sorted(whole.keys() & shards.keys() & _ONLY_OMOP):
        raise InputError(
            f"Both {whole[both[0]]} and {shards[both[0]][0]} hold the {both[0]} table. Give one copy of "
            "the data."
        )
    return {name: tuple(paths) for name, paths in shards.items()} | {
        name: (path,) for name, path in whole.items()
    }


def _n2c2_files(files: Sequence[Path]) -> tuple[Path, ...]:
    archives = [path for path in files if path.name.endswith((".tar.gz", ".tgz"))]
    named = [path for path in archives if "riskfactors" in path.name.lower()]
    records = [path for path in files if N2C2_RECORD.fullmatch(path.name)]
    # Archives under other names count only where there is nothing else to read.
    return tuple(records + named or ([] if any(map(table_name, files)) else archives))


def _meds_shards(folder: Path) -> list[Path]:
    """The Parquet files under a `data` folder, unless a table of the user's own lies nearer."""
    tables = [path for path in files_under(folder) if table_name(path) and path.suffix != ".txt"]
    beside_metadata = (folder / "metadata").is_dir() or (folder.parent / "metadata").is_dir()
    if any(path.parent == folder for path in tables) and not beside_metadata:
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
    for path in parts or [file for folder in data if folder.is_dir() for file in files_under(folder, 0)]:
        for kind, endings in _PACKED.items():
            if path.name.lower().endswith(endings):
                raise InputError(f"{path} is {kind}.")
    if not parts:
        raise InputError(f"No data found in {', '.join(map(str, data))}. It may be: {', '.join(FORMATS)}.")
    return Source("own", _by_name(labels, {"labels"}), parts, tuple(path for path in parts if path in data))


def _is_meds(shards: Sequence[Path]) -> bool:
    return bool(shards) and not _omop_tables(shards).keys() & _ONLY_OMOP


def _is_outside(path: Path, meds_roots: set[Path]) -> bool:
    """Whether a file belongs neither to a MEDS data set nor to the ETL that made it."""
    return meds_roots.isdisjoint(path.parents) and _INTERMEDIATE.isdisjoint(
        part.lower() for part in path.parts[-4:]
    )


def recognise(data: Sequence[Path]) -> Source:
    for path in data:
        if not path.exists():
            raise InputError(f"The data {path} does not exist.")
    files = list(dict.fromkeys(f for path in data for f in (files_under(path) if path.is_dir() else [path])))
    roots = {path.parent.parent for path in files if path.parent.name == "metadata"}
    roots = {root for root in roots if (root / "data").is_dir() and _is_meds(_meds_shards(root / "data"))}
    if roots:
        files = [path for path in files if _is_outside(path, roots)]
    names = set(map(table_name, files))
    omop = _omop_tables(files)
    records = _n2c2_files(files)
    folders = [root / "data" for root in sorted(roots)] or [path for path in data if path.is_dir()]
    shards = tuple(shard for folder in folders for shard in _meds_shards(folder))
    found = {}
    if omop.keys() & _ONLY_OMOP and (names & _ONLY_OMOP or files != list(data[:1])):
        found["OMOP"] = Source("omop", {}, shards=omop)
    # A single file is the user's own table, whatever its name.
    if names & _ONLY_MIMIC and files != list(data[:1]):
        found["MIMIC"] = Source("mimic", _by_name(files, _MIMIC))
    if records:
        found["n2c2"] = Source("n2c2", {}, records)
    if shards and not found.keys() & {"OMOP", "MIMIC"}:
        codes = [path for root in sorted(roots) if (path := root / "metadata/codes.parquet").is_file()]
        found["MEDS"] = Source("meds", {"codes": codes[0]} if codes else {}, shards)
    if len(found) > 1:
        raise InputError(f"The data holds both {' and '.join(found)} files. Give the folder of one of them.")
    return found.popitem()[1] if found else _own(data)
