"""From a request to a cohort and its summary."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from visitbench.core.cohort import Cohort
from visitbench.core.summary import CohortRequest, CohortSummary
from visitbench_cohorts.digests import content_digest
from visitbench_cohorts.drugs.mapping import map_drugs
from visitbench_cohorts.formats import N2C2_RECORD, Source
from visitbench_cohorts.sources.reader import Reader, reader_for
from visitbench_cohorts.tasks import notes, prescriptions


def _file_digests(files: Iterable[Path]) -> dict[str, str]:
    """Files of one name share a digest. So do n2c2's records, whose names are patients' IDs."""
    groups: dict[str, list[str]] = {}
    for path in dict.fromkeys(files):
        name = "*.xml" if N2C2_RECORD.fullmatch(path.name) else path.name
        groups.setdefault(name, []).append(content_digest(path))
    return {
        name: digests[0] if len(digests) == 1 else sha256("".join(sorted(digests)).encode()).hexdigest()
        for name, digests in sorted(groups.items())
    }


def _notes(reader: Reader) -> tuple[Cohort, dict[str, object]]:
    return notes.training_cohort(reader.notes(labelled=True), reader.request, reader.ledger), {}


def _prescriptions(reader: Reader) -> tuple[Cohort, dict[str, object]]:
    """The cohort, and the fields of its summary that only this task has."""
    request, ledger = reader.request, reader.ledger
    records = reader.prescriptions()
    mapped = map_drugs(records.rows, request.settings, request.protocol, reader.reference, ledger)
    histories = prescriptions.gather(records, mapped, request, ledger)
    reference = None if mapped.coverage is None else reader.reference
    details: dict[str, object] = {"coverage": mapped.coverage, "unmapped": mapped.commonest_unmapped}
    del records, mapped  # the only things as long as the source file
    cohort = prescriptions.training_cohort(histories, request.settings, reference, ledger)
    return cohort, details | {"names": reference.class_names(cohort.schema.drugs) if reference else {}}


def build_cohort(request: CohortRequest, source: Source) -> tuple[Cohort, CohortSummary]:
    reader = reader_for(source, request)
    ledger = reader.ledger
    cohort, details = _notes(reader) if request.task == "notes" else _prescriptions(reader)
    assert cohort.examples.targets is not None
    summary = CohortSummary(
        digest=cohort.digest,
        task=request.task,
        source=ledger.source,
        files=_file_digests(ledger.files),
        patients=len(cohort.patient_ids),
        examples=len(cohort.examples),
        labels=len(cohort.schema.labels),
        positives=len(cohort.examples.targets.values),
        steps=tuple(ledger.steps),
        statistics=ledger.statistics,
        simulated=ledger.simulated,
        full_release=ledger.full_release,
        caveats=tuple(ledger.caveats),
        **details,
    )
    return cohort, summary
