"""Small files to read, and cohorts as plain Python to compare."""

import csv
import gzip
import io
from dataclasses import dataclass

from visitbench.core.cohort import Cohort
from visitbench.core.summary import CohortSummary
from visitbench.core.task import CohortRequest, load_task

ASPIRIN, INSULIN, HEPARIN, UNLISTED = "00002140701", "00338004904", "63323026200", "99999999999"
DRUG_HEADER, NOTE_HEADER = "patient_id visit_id time drug", "patient_id visit_id time text labels"


def request_for(task, *data, reference=None, protocol="clean", **settings):
    return CohortRequest(task, data, load_task(task).settings_class()(**settings), reference, protocol)


def as_csv(header, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header.split(), *rows])
    return text.getvalue()


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())
    return path


def table(path, header, rows):
    return save(path, as_csv(header, rows))


def mimic_reference(folder):
    ndcs = [(ASPIRIN, "B01A"), (ASPIRIN, "N02B"), (INSULIN, "A10A"), (HEPARIN, "C05B")]
    names = [("metformin", "A10B"), ("insulin", "A10A"), ("insulin glargine", "A10X"), ("heparin", "C05B")]
    codes = [
        (9, "0331", 2),
        (9, "331", 98),
        (9, "4280", 108),
        (9, "E8490", 2621),
        (10, "E8490", 53),
        (10, "I10", 98),
    ]
    table(folder / "ndc_atc.csv", "ndc atc3", ndcs)
    table(folder / "name_atc.csv", "name atc3", names)
    table(folder / "rxcui_atc.csv", "rxcui atc3", [(1191, "N02B"), (6809, "A10B")])
    table(folder / "ddi.csv", "atc3_a atc3_b", [("A10A", "N02B"), ("A10A", "Z99Z")])
    table(
        folder / "atc_smiles.csv",
        "atc3 name smiles",
        [("N02B", name, "C" * len(name)) for name in ("a", "bb", "ccc", "dddd")],
    )
    table(folder / "icd_ccs.csv", "icd_version icd_code ccs", codes)
    return folder


def admissions(folder, rows=((1, 900, "2100-01-05 08:00:00"), (1, 100, "2100-06-05 08:00:00"))):
    table(folder / "ADMISSIONS.csv", "SUBJECT_ID HADM_ID ADMITTIME", rows)


def drug_examples(cohort):
    """(patient, visit, input visits, seen, targets) for each example, with drugs by name."""
    examples, schema = cohort.examples, cohort.schema
    return [
        (
            cohort.patient_ids[examples.patients[row]].as_py(),
            cohort.visit_ids[row].as_py(),
            [[schema.drugs[drug] for drug in examples.drugs[visit]] for visit in examples.history[row]],
            [schema.labels[label] for label in examples.seen[row]],
            None if examples.targets is None else [schema.labels[label] for label in examples.targets[row]],
        )
        for row in range(len(examples))
    ]


@dataclass(frozen=True)
class Built:
    summary: CohortSummary
    cohort: Cohort

    @property
    def digest(self):
        return self.summary.digest

    @property
    def sizes(self):
        return self.summary.patients, self.summary.examples, self.summary.labels, self.summary.positives

    @property
    def visits(self):
        return self.cohort.visit_ids.to_pylist()

    @property
    def texts(self):
        return list(self.cohort.examples.notes)

    @property
    def targets(self):
        targets, labels = self.cohort.examples.targets, self.cohort.schema.labels
        return [[labels[label] for label in targets[row]] for row in range(len(targets))]

    def dropped(self, step):
        (found,) = (found.dropped for found in self.summary.steps if found.name.startswith(step))
        return found
