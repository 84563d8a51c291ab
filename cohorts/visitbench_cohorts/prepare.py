"""Cohorts, built once. Finding one again reads no source file and imports no table library."""

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

import visitbench.core
import visitbench_cohorts
from visitbench.core.code import code_digest
from visitbench.core.files import write_text
from visitbench.core.fingerprints import Stamp, digest_of, digest_of_buffers
from visitbench.core.loading import reference_to
from visitbench.core.summary import CohortSummary
from visitbench.core.task import TASKS, CohortRequest, load_task
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import Source, recognise
from visitbench_cohorts.reference.location import cached_reference, find_reference, reference_files


class _Built(BaseModel):
    summary: CohortSummary
    sources: list[Stamp]
    """Of the source's files and then the reference tables."""
    contents: dict[str, Stamp]
    """Of each file in the cohort's folder."""


def _reference_files(request: CohortRequest) -> list[Path]:
    return list(reference_files(folder).values()) if (folder := find_reference(request)) else []


@cache
def _builder_digest() -> str:
    """Of the files that can build a cohort, whole: parsing them would take longer than finding it.

    A needless rebuild costs no trial, since a cohort is keyed by its content.
    """
    packages = (Path(package.__file__ or "").parent for package in (visitbench.core, visitbench_cohorts))
    return digest_of_buffers(file.read_bytes() for root in packages for file in sorted(root.rglob("*.py")))


def _index_file(request: CohortRequest, source: Source, data: Sequence[Path], folder: Path) -> Path:
    files = [
        (path.name, path.stat().st_size, path in source.named, path in source.files)
        for path in (*data, *_reference_files(request))
    ]
    code = [_builder_digest()]
    if request.task not in TASKS:
        code.append(code_digest(reference_to(load_task(request.task))))
    settings = request.settings.model_dump(mode="json")
    return folder / "index" / f"{digest_of([request.task, request.protocol, settings, files, code])}.json"


def _contents(cohort: Path) -> dict[str, Stamp]:
    return {path.name: Stamp.of(path, portable=True) for path in cohort.glob("*.*")}


def _recall(
    request: CohortRequest, source: Source, data: Sequence[Path], folder: Path
) -> CohortSummary | None:
    try:
        built = _Built.model_validate_json(_index_file(request, source, data, folder).read_bytes())
    except (OSError, ValidationError):
        return None
    stamped = [*zip(built.sources, (*data, *_reference_files(request)), strict=True)]
    stamped += [(stamp, folder / built.summary.digest / name) for name, stamp in built.contents.items()]
    return built.summary if all(stamp.holds(path) for stamp, path in stamped) else None


def _build(request: CohortRequest, source: Source, data: Sequence[Path], folder: Path) -> _Built:
    from visitbench_cohorts.build import build_cohort

    stamps = {path: Stamp.of(path) for path in data}
    cohort, summary = build_cohort(request, source, stamps)
    place, fresh = folder / summary.digest, folder / ".fresh"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        shutil.rmtree(fresh, ignore_errors=True)
        cohort.save(fresh)
        # A sound copy stays where it is, since a running sweep may be reading it.
        if all(stamp.holds(place / name) for name, stamp in _contents(fresh).items()):
            shutil.rmtree(fresh)
        else:
            shutil.rmtree(place, ignore_errors=True)
            fresh.rename(place)
        contents = _contents(place)
    # Building may have fetched the reference tables, so they are stamped last.
    sources = [
        *(stamps[path] for path in data),
        *map(Stamp.of, _reference_files(request)),
    ]
    return _Built(summary=summary, sources=sources, contents=contents)


@plain_file_errors()
def prepare_cohort(request: CohortRequest, folder: Path) -> CohortSummary:
    """Describe the cohort, and see to it that `Cohort.load(folder / summary.digest)` works."""
    source = recognise(request.data)
    data = source.files + (recognise(request.test_data).files if request.test_data else ())
    if (
        find_reference(request) == cached_reference()
        and load_task(request.task).drug_labels
        and "ddi" not in reference_files(cached_reference())
    ):
        from visitbench_cohorts.reference.fetch import fetch_interactions, warn

        fetch_interactions(cached_reference(), None, warn)
    if summary := _recall(request, source, data, folder):
        return summary
    built = _build(request, source, data, folder)
    write_text(_index_file(request, source, data, folder), built.model_dump_json())
    return built.summary
