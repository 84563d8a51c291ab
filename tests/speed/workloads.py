"""Invented cohorts with the sizes of the ARCI paper's. They are for timing and hold no signal."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.examples import drug_examples, drug_schema
from visitbench.core.examples import Examples
from visitbench.core.ragged import Ragged, spans
from visitbench.core.schema import Schema

_INTERACTING_PAIRS = 606


@dataclass(frozen=True)
class Workload:
    patients: int
    examples: int
    drugs: int
    first_visit: float
    """The mean number of drugs in a patient's first visit."""
    later_visit: float
    max_history: int = 4
    repeats: bool = False
    latest_only: bool = False


WORKLOADS = {
    "mimic": Workload(6_442, 10_104, 191, 27, 11),
    "aki": Workload(63_940, 63_940, 222, 8.28, 8.28, max_history=2, latest_only=True),
    "repeats": Workload(6_442, 10_104, 191, 30, 30, repeats=True),
}


def molecules(count: int) -> list[str]:
    """Real drug-like molecules: the first of the WEHI screening compounds that RDKit ships."""
    from rdkit import RDConfig

    with (Path(RDConfig.RDDataDir) / "Pains/test_data/wehi_mols.csv").open() as file:
        return [row[0] for row in csv.reader(file)][:count]


def _schema(workload: Workload, rng: np.random.Generator) -> Schema:
    # PyHealth reads a drug's class from the first four characters of a molecule's code.
    drugs = tuple(f"D{number:03}" for number in range(workload.drugs))
    pairs = rng.permutation(np.transpose(np.triu_indices(len(drugs), 1)))[:_INTERACTING_PAIRS]
    return drug_schema(
        labels=drugs,
        drugs=drugs,
        repeats=workload.repeats,
        max_history=workload.max_history,
        interactions=pairs.tolist(),
        molecules=tuple((smiles,) for smiles in molecules(len(drugs))),
    )


def _visits(means: np.ndarray, drugs: int, rng: np.random.Generator) -> Ragged:
    """Visits whose sizes vary by 40% of their mean, and whose drugs range from common to rare."""
    sizes = rng.gamma(6.25, means / 6.25).round().clip(1, drugs).astype(int)
    rarity, values = np.arange(drugs, dtype=np.float32) + 10, []
    for some in np.array_split(sizes, len(sizes) // 2000 + 1):
        clocks = rng.standard_exponential((len(some), drugs)) * rarity
        values.append(np.nonzero(clocks <= np.sort(clocks)[np.arange(len(some)), some - 1, None])[1])
    return Ragged.from_lengths(sizes, np.concatenate(values))


def build(name: str, scale: int = 1) -> tuple[Examples, Examples]:
    """The training and test examples, 80/20 by patient, with `scale` times the patients."""
    workload, rng = WORKLOADS[name], np.random.default_rng(0)
    patients, examples = scale * workload.patients, scale * workload.examples
    # A few patients come back many times.
    returns = 1 + rng.multinomial(examples - patients, rng.dirichlet(np.full(patients, 0.5)))
    counts = 1 + (np.full(patients, workload.max_history) if workload.latest_only else returns)
    step = spans(np.zeros_like(counts), counts)
    visits = _visits(np.where(step == 0, workload.first_visit, workload.later_visit), workload.drugs, rng)

    targets = np.flatnonzero(step >= (workload.max_history if workload.latest_only else 1))
    lengths, owners = np.minimum(step[targets], workload.max_history), np.repeat(np.arange(patients), counts)
    history = Ragged.from_lengths(lengths, spans(targets - lengths, lengths))
    seen = visits.take(targets - 1)
    whole = drug_examples(
        _schema(workload, rng), owners[targets], history, visits, seen, visits.take(targets)
    )
    training = whole.patients < 0.8 * patients
    return whole.take(np.flatnonzero(training)), whole.take(np.flatnonzero(~training))
