"""Cohorts, built once. Finding one again reads no source file and imports no table library."""

import shutil
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from visitbench.core.code import code_digest
from visitbench.core.files import write_text
from visitbench.core.fingerprints import Stamp, digest_of
from visitbench.core.loading import reference_to
from visitbench.core.summary import CohortSummary
from visitbench.core.task import CohortRequest, load_task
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


def _source_files(request: CohortRequest, source: Source) -> tuple[Path, ...]:
    return source.files + (recognise(request.test_data).files if request.test_data else ())


def _index_file(request: CohortRequest, source: Source, folder: Path) -> Path:
    files = [
        (path.name, path.stat().st_size, path in source.named, path in source.files)
        for path in (*_source_files(request, source), *_reference_files(request))
    ]
    code = code_digest("visitbench_cohorts.build:build_cohort", reference_to(load_task(request.task)))
    settings = request.settings.model_dump(mode="json")
    return folder / "index" / f"{digest_of([request.task, request.protocol, settings, files, code])}.json"


def _contents(cohort: Path) -> dict[str, Stamp]:
    return {path.name: Stamp.of(path, portable=True) for path in cohort.glob("*.*")}


def _recall(request: CohortRequest, source: Source, folder: Path) -> CohortSummary | None:
    try:
        built = _Built.model_validate_json(_index_file(request, source, folder).read_bytes())
    except (OSError, ValidationError):
        return None
    stamped = [
        *zip(built.sources, (*_source_files(request, source), *_reference_files(request)), strict=True)
    ]
    stamped += [(stamp, folder / built.summary.digest / name) for name, stamp in built.contents.items()]
    return built.summary if all(stamp.holds(path) for stamp, path in stamped) else None


def _build(request: CohortRequest, source: Source, folder: Path) -> _Built:
    from visitbench_cohorts.build import build_cohort

    stamps = {path: Stamp.of(path) for path in _source_files(request, source)}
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
        *map(stamps.__getitem__, _source_files(request, source)),
        *map(Stamp.of, _reference_files(request)),
    ]
    return _Built(summary=summary, sources=sources, contents=contents)


@plain_file_errors()
def prepare_cohort(request: CohortRequest, folder: Path) -> CohortSummary:
    """Describe the cohort, and see to it that `Cohort.load(folder / summary.digest)` works."""
    source = recognise(request.data)
    if (
        find_reference(request) == cached_reference()
        and load_task(request.task).drug_labels
        and "ddi" not in reference_files(cached_reference())
    ):
        from visitbench_cohorts.reference.fetch import fetch_interactions, warn

        fetch_interactions(cached_reference(), None, warn)
    if summary := _recall(request, source, folder):
        return summary
    built = _build(request, source, folder)
    write_text(_index_file(request, source, folder), built.model_dump_json())
    return built.summary
