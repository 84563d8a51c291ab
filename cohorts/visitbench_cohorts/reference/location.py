"""Where the reference tables are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from visitbench.core.errors import InputError
from visitbench.core.task import CohortRequest
from visitbench_cohorts.formats import files_under, table_name

COLUMNS = {
    "atc_names": ("atc3", "name"),
    "atc_smiles": ("atc3", "name", "smiles"),
    "ddi": ("atc3_a", "atc3_b"),
    "icd_ccs": ("icd_version", "icd_code", "ccs"),
    "name_atc": ("name", "atc3"),
    "ndc_atc": ("ndc", "atc3"),
    "phenotypes": ("ccs", "name", "type"),
    "rxcui_atc": ("rxcui", "atc3"),
}


def cached_reference() -> Path:
    return user_cache_path("visitbench") / "reference"


def reference_files(folder: Path) -> dict[str, Path]:
    files = files_under(folder, 0) if folder.is_dir() else ()
    return {name: path for path in files if (name := table_name(path)) in COLUMNS}


def _named(folder: Path, origin: str) -> Path:
    if not reference_files(folder):
        raise InputError(
            f"{origin} names {folder}, which holds no reference tables. `bench reference fetch --to "
            f"{folder}` builds them."
        )
    return folder


def find_reference(request: CohortRequest) -> Path | None:
    """The folder to use; None if the tables have yet to be fetched."""
    if request.reference:
        return _named(request.reference, "--reference")
    for path in request.data:
        if reference_files(inside := (path if path.is_dir() else path.parent) / "reference"):
            return inside
    if named := os.environ.get("BENCH_REFERENCE"):
        return _named(Path(named).expanduser(), "$BENCH_REFERENCE")
    return (
        cached_reference() if COLUMNS.keys() - {"ddi"} <= reference_files(cached_reference()).keys() else None
    )
