"""What models gain from each stream, from a user's files onwards."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.baselines.prescriptions.support import class_of
from tests.cohorts.making import request_for, table
from visitbench.contract import planted
from visitbench.contract.fitting import fit
from visitbench.core.cohort import Cohort
from visitbench.core.ragged import Ragged
from visitbench.training.features import attribute_matrix, attribute_scales
from visitbench_cohorts.prepare import prepare_cohort
from visitbench_cohorts.simulator.formulary import drug_tables

GENERAL = ["logistic", "retain", "transformer", "dr-agent", "boosting", "carry"]
RECOMMENDERS = ["micron", "gamenet", "safedrug", "molerec"]


@pytest.fixture(scope="module")
def cohort_of(tmp_path_factory):
    """Each visit has three random diagnoses, which decide its drugs and its outcome, and nothing later."""
    folder, rng, tables = tmp_path_factory.mktemp("own"), np.random.default_rng(0), drug_tables()
    (folder / "reference").mkdir()
    for name in ("atc_smiles", "ddi"):
        tables[name].to_csv(folder / "reference" / f"{name}.csv", index=False)
    classes = tables["atc_names"].atc3.tolist()
    visits = {(who, at): rng.permutation(24)[:3] for who in range(400) for at in range(3)}
    rows = [(*ids, code) for ids, codes in visits.items() for code in codes]
    described = [(who, at, at, int(min(codes) < 4)) for (who, at), codes in visits.items()]
    table(folder / "visits.csv", "patient_id visit_id time died", described)
    table(folder / "diagnoses.csv", "patient_id visit_id code", [(*ids, f"K{20 + n}") for *ids, n in rows])
    table(folder / "prescriptions.csv", "patient_id visit_id atc", [(*ids, classes[n]) for *ids, n in rows])

    @cache
    def build(task, inputs="drugs+diagnoses"):
        summary = prepare_cohort(request_for(task, folder, inputs=inputs), folder / ".store")
        return Cohort.load(folder / ".store" / summary.digest)

    return build


def score(model_id, cohort):
    quick = {"molerec": {"layers": 1, "molecules_per_drug": 1, "fragment_table": True, "dropout": 0.0}}
    return fit(class_of(model_id), cohort, Path(), quick.get(model_id, {})).score


@pytest.mark.parametrize("model_id", GENERAL + RECOMMENDERS)
def test_a_visits_own_diagnoses_tell_its_drugs_on_medications_alone(cohort_of, model_id):
    assert score(model_id, cohort_of("medications")) > score("popularity", cohort_of("medications")) + 0.25
    assert (
        score(model_id, cohort_of("prescriptions")) < score("popularity", cohort_of("prescriptions")) + 0.04
    )


@pytest.mark.parametrize("model_id", GENERAL)
def test_no_model_gains_from_what_only_the_target_visit_holds(cohort_of, model_id):
    assert score(model_id, cohort_of("outcome", "drugs+diagnoses+died")) < 0.6
    assert score(model_id, cohort_of("diagnoses")) < score("popularity", cohort_of("diagnoses")) + 0.04


@pytest.mark.parametrize("model_id", GENERAL)
def test_a_model_learns_an_outcome_among_forty_thousand_codes(model_id):
    cohort = planted.coded("binary")
    examples, codes = cohort.examples, cohort.examples.drugs
    schema = examples.schema.model_copy(update={"streams": {"diagnoses": tuple(map(str, range(40_000)))}})
    far = {"diagnoses": Ragged(codes.offsets, codes.values + 39_960)}
    wide = Cohort(replace(examples, schema=schema, codes=far), cohort.patient_ids, cohort.visit_ids)
    quick = {} if model_id in ("logistic", "boosting") else {"width": 8, "epochs": 6, "dropout": 0.0}
    assert fit(class_of(model_id), wide, Path(), quick).score > 0.9


def test_numbers_are_scaled_on_training_patients_and_a_missing_one_is_not_a_zero():
    examples = planted.coded("binary").examples.take(np.arange(4))
    examples = replace(examples, attributes={"age": np.array([40, 60, np.nan, 0])})
    matrix = attribute_matrix(examples, attribute_scales(examples.take(np.arange(3))))
    assert matrix.tolist() == [[-1, 0], [1, 0], [0, 1], [-5, 0]]
