"""DSLAM's task: a visit's conditions from its own note and those before it."""

from pydantic import Field

from visitbench.core.names import NOTE_LABELS, NOTES
from visitbench.core.records import Records
from visitbench.core.settings import NoteSettings
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted
from visitbench_cohorts.tasks.cleaning import clean


class PhenotypingSettings(NoteSettings, frozen=True):
    max_history: int = Field(255, ge=1)
    """No patient of MIMIC or n2c2 has as many notes."""
    min_visits: int = Field(2, ge=1)


class NotesTask(Task):
    objective = "labels"
    streams = (NOTES, NOTE_LABELS)
    inputs = reads_own = (NOTES,)
    moment = "end"
    skips_empty = forgets_in_blocks = True
    published = ("stop-words", "one split")
    target = "disease risk from notes"
    settings: PhenotypingSettings

    def build(self, records: Records) -> Cases:
        assert records.texts is not None
        texts = clean(records.texts, records.published)
        written = records.streams[NOTES]
        labels = records.streams[NOTE_LABELS]
        sizes = texts.str.len().to_numpy()
        notes = written.where(sizes[written.codes.values] > 0)
        kept = records.keep("with text after cleaning", notes.counts > 0, written.counts > 0)
        if records.new_patients:
            return Cases(kept & (labels.counts > 0), labels, scored=kept, streams={NOTES: notes}, texts=texts)
        examples = records.keep_patients(kept, self.settings.min_visits)
        records.ledger.statistics |= {
            "Visits per patient": examples.sum() / (examples & (records.before(examples) == 0)).sum(),
            "Characters per note": sizes[notes.codes.values[examples[notes.codes.owners]]].sum()
            / examples.sum(),
            "Labels per note": labels.counts[examples].mean(),
        }
        return Cases(examples, labels, streams={NOTES: notes}, texts=texts)

    def sentence(self, records: Records) -> str:
        task = (
            f"For patients with at least {counted(self.settings.min_visits, 'visit')}, models predicted each "
            "visit's labels from its own note and the patient's earlier ones."
        )
        if records.published:
            return (
                f"{task} Notes were reduced to lower-cased alphabetic words without stop-words, which "
                "removes negations."
            )
        return task
