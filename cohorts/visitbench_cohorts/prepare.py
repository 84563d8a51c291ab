"""Cohorts, built once. Finding one again reads no source file and imports no table library."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from visitbench.core import summary as core_summary
from visitbench.core.files import write_text
from visitbench.core.summary import CohortRequest, CohortSummary
from visitbench_cohorts.digests import content_digest, stamp
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import Source, recognise
from visitbench_cohorts.reference.location import find_reference, reference_files


class _Entry(BaseModel):
    summary: CohortSummary
    contents: dict[str, str]
    """A digest of each file in the cohort's folder."""


def _code() -> list[str]:
    packages = Path(__file__).parent, Path(core_summary.__file__).parent
    return [content_digest(path) for package in packages for path in sorted(package.rglob("*.py"))]


def _key(request: CohortRequest, source_stamps: object) -> str:
    reference = find_reference(request)
    stamps = [stamp(path) for path in reference_files(reference).values()] if reference else None
    decisive = request.task, request.protocol, request.settings.model_dump(), source_stamps, stamps, _code()
    return sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:32]


def _contents(cohort: Path) -> dict[str, str]:
    return {path.name: content_digest(path) for path in cohort.glob("*.*")}


def _recall(entry_file: Path, folder: Path) -> CohortSummary | None:
    try:
        entry = _Entry.model_validate_json(entry_file.read_bytes())
        return entry.summary if _contents(folder / entry.summary.digest) == entry.contents else None
    except (OSError, ValidationError):
        return None


def _build(request: CohortRequest, source: Source, folder: Path) -> _Entry:
    from visitbench_cohorts.build import build_cohort

    cohort, summary = build_cohort(request, source)
    place, fresh = folder / summary.digest, folder / ".fresh"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        shutil.rmtree(fresh, ignore_errors=True)
        cohort.save(fresh)
        contents = _contents(fresh)
        # A sound copy stays where it is, since a running sweep may be reading it.
        if _contents(place) == contents:
            shutil.rmtree(fresh)
        else:
            shutil.rmtree(place, ignore_errors=True)
            fresh.rename(place)
    return _Entry(summary=summary, contents=contents)


@plain_file_errors()
def prepare_cohort(request: CohortRequest, folder: Path) -> CohortSummary:
    """Describe the cohort, and see to it that `Cohort.load(folder / summary.digest)` works."""
    source = recognise(request.data)
    stamps = [(*stamp(path), path in request.data) for path in source.files]
    if summary := _recall(folder / "index" / f"{_key(request, stamps)}.json", folder):
        return summary
    entry = _build(request, source, folder)
    # Building may have fetched the reference tables, which are part of the key.
    write_text(folder / "index" / f"{_key(request, stamps)}.json", entry.model_dump_json())
    return entry.summary
