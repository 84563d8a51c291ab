import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import BRICS
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from tests.cohorts.making import save
from visitbench.core.errors import InputError
from visitbench_cohorts.simulator import illness, simulate


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.gz")}


def test_the_papers_number_of_patients_gives_about_its_table_1(build, data):
    simulate(data, 6442, 0)
    built = build(data)
    figures = built.summary.statistics
    assert built.sizes[:3] == (pytest.approx(6442, abs=10), pytest.approx(10_104, rel=0.03), 191)
    assert (figures["Drugs per first visit"], figures["Drugs per target visit"]) == pytest.approx(
        (27, 10.86), rel=0.05
    )
    assert (built.cohort.examples.history.lengths == 1).mean() == pytest.approx(2 / 3, abs=0.04)


def test_a_seed_fixes_every_byte_and_the_simulator_may_replace_its_own_files(simulated, data):
    simulate(data, 300, 1)
    assert contents(data) != contents(simulated)
    simulate(data, 300, 0)
    assert contents(data) == contents(simulated)


@pytest.mark.parametrize("name", ["ADMISSIONS.csv.gz", "hosp/prescriptions.csv", "reference/ddi.csv.gz"])
def test_other_peoples_files_are_left_alone(data, name):
    before = save(data / name, "real\n").read_bytes()
    with pytest.raises(InputError, match="not written by the simulator"):
        simulate(data, 10, 0)
    assert [path.read_bytes() for path in data.rglob("*.*")] == [before]


def test_history_tells_more_than_popularity_without_seen_drugs(build, simulated):
    examples = build(simulated).cohort.examples
    truth, unseen = examples.truth(), ~examples.seen.multi_hot(len(examples.schema.labels))
    last = examples.drugs.take(examples.history.last).multi_hot(len(examples.schema.drugs), float)
    train = examples.patients < 240
    popular = truth[train].sum(0) / unseen[train].sum(0).clip(1)
    learned = Ridge(20).fit(last[train], truth[train]).predict(last)
    popularity, history = (
        average_precision_score(truth[~train], np.where(unseen, scores, -1)[~train], average="samples")
        for scores in (popular, learned)
    )
    assert history > popularity + 0.1


def test_admission_ids_are_not_in_time_order(build, simulated):
    assert build(simulated).digest != build(simulated, protocol="published").digest


def test_molecules_are_drug_sized_and_brics_cuts_them(build, simulated):
    classes = build(simulated).cohort.schema.molecules
    molecules = [Chem.MolFromSmiles(smiles) for listed in classes for smiles in listed]
    assert set(map(len, classes)) == {0, 1, 2, 3}
    assert all(25 <= molecule.GetNumHeavyAtoms() <= 40 for molecule in molecules)
    assert all(len(list(BRICS.FindBRICSBonds(molecule))) >= 2 for molecule in molecules)
    assert len(set().union(*map(BRICS.BRICSDecompose, molecules[:60]))) > 30


def test_notes_are_short_and_every_group_has_both_classes(build, simulated):
    built = build(simulated, task="notes")
    assert 30 < np.mean([len(text.split()) for text in built.texts]) < 60
    assert all(0.3 < share < 0.7 for share in built.cohort.examples.truth().mean(0))


def test_later_notes_leave_chronic_conditions_unsaid():
    has, named = illness.diagnose(np.random.default_rng(0), np.full(500, 2))
    chronic = (illness.PHENOTYPES.type == "chronic").to_numpy()
    first, second = (named[visit::2, chronic].sum() / has[visit::2, chronic].sum() for visit in (0, 1))
    assert first > 0.9 and second < 0.5 and not (named & ~has).any()
