"""MIMIC-III, and MIMIC-IV with MIMIC-IV-Note."""

from visitbench.core.errors import TaskUnavailableError
from visitbench_cohorts.records import DrugRecords, NoteRecords
from visitbench_cohorts.sources.mimic.admissions import Mimic
from visitbench_cohorts.sources.mimic.phenotyping import single_icu_stays, with_phenotypes
from visitbench_cohorts.sources.mimic.reports import latest_reports
from visitbench_cohorts.tables.codes import read_with_ids


class MimicReader(Mimic):
    def prescriptions(self) -> DrugRecords:
        self.table("admissions")  # its absence is the first thing to say
        if "prescriptions" not in self.source.tables:
            raise TaskUnavailableError("No prescriptions: the MIMIC data has no PRESCRIPTIONS table.")
        table = self.table("prescriptions")
        rows = read_with_ids(table, "hadm_id", "ndc", *table.present("drug", "route"))
        self.count_rows(table.path, len(rows))
        visits = self.admissions(len(rows))
        return DrugRecords(visits, self.placed(rows, visits, "rows"))

    def notes(self, labelled: bool) -> NoteRecords:
        self.table("admissions")
        visits = latest_reports(self)
        if self.request.settings.icu_filter and "icustays" in self.source.tables:
            visits = single_icu_stays(self, visits)
        return with_phenotypes(self, visits) if labelled else NoteRecords(visits)
