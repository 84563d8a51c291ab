"""SafeDrug and MoleRec against dense versions of their equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import BRICS
from torch.nn import functional

from tests.baselines.prescriptions.support import EXAMPLES, assert_same_gradients, batch_of, untrained
from visitbench_baselines.prescriptions.chemistry import (
    Formulary,
    Graph,
    element_graph,
    featured_graph,
    fragments_of,
)
from visitbench_baselines.prescriptions.gin import Gin
from visitbench_baselines.prescriptions.safedrug import Mpnn

ASPIRIN, PARACETAMOL = "CC(=O)Oc1ccccc1C(=O)O", "CC(=O)Nc1ccc(O)cc1"
MOLECULES = [ASPIRIN, PARACETAMOL, "[Na+].[Cl-]", "CCCCCCCCO"]


def with_molecules(*molecules):
    """The first labels get these molecules, and the rest none."""
    listed = (*molecules, *[()] * (len(EXAMPLES.schema.labels) - len(molecules)))
    return replace(EXAMPLES, schema=EXAMPLES.schema.model_copy(update={"molecules": listed}))


def embedded(table, things):
    """Each thing's row, with rows handed out in order of appearance."""
    rows = list(dict.fromkeys(things))
    return table[[rows.index(thing) for thing in things]]


@pytest.mark.parametrize("smiles", [ASPIRIN, PARACETAMOL])
def test_fragments_are_those_of_rdkits_brics_decomposition(smiles):
    assert set(fragments_of(smiles)) == BRICS.BRICSDecompose(Chem.MolFromSmiles(smiles))


def test_a_drug_gets_its_first_readable_molecules_or_a_stand_in():
    examples = with_molecules(("nonsense", ASPIRIN, PARACETAMOL, "CCO"), (PARACETAMOL,), ("", "nonsense"))
    formulary = Formulary.of(examples.schema, per_drug=2)
    assert (formulary.molecules, formulary.stand_ins) == ([ASPIRIN, PARACETAMOL], 34)
    assert formulary.mean_of_molecules.toarray()[:3, :3].tolist() == [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]
    own = np.flatnonzero(formulary.has_fragment[1])
    assert {formulary.fragments[number] for number in own} == set(fragments_of(PARACETAMOL))


def test_safedrugs_message_passing_matches_a_dense_adjacency_matrix():
    torch.manual_seed(0)
    graph = Graph.joined([element_graph(smiles) for smiles in MOLECULES])
    mpnn = Mpnn(graph, 9)
    adjacency = torch.block_diag(
        *(torch.tensor(Chem.GetAdjacencyMatrix(Chem.AddHs(Chem.MolFromSmiles(one)))) for one in MOLECULES)
    ).float()
    atoms = embedded(mpnn.fingerprints, graph.surroundings())
    for layer in (mpnn.first, mpnn.second):
        messages = layer(atoms).relu()
        atoms = messages + adjacency @ messages
    scale = 3 * (len(adjacency) + adjacency.sum()) / len(MOLECULES)
    plain = torch.stack([part.sum(dim=0) for part in atoms.split(graph.sizes)]) / scale
    probe = torch.randn_like(plain)
    assert_same_gradients((mpnn() * probe).sum(), (plain * probe).sum(), mpnn.parameters())


def test_the_gin_matches_one_that_computes_every_atom_and_bond():
    torch.manual_seed(0)
    graph = Graph.joined([featured_graph(smiles) for smiles in MOLECULES])
    gin = Gin(graph, width=8, layers=3, dropout=0.0)
    edges = [(atom, other, bond) for atom, row in enumerate(graph.neighbours) for other, bond in row]
    receivers, senders, bonds = zip(*edges, strict=True)

    def summed(table, things):
        return (
            embedded(table, [pair for thing in things for pair in enumerate(thing)])
            .view(len(things), -1, 8)
            .sum(1)
        )

    def norm(layer, rows):
        return functional.batch_norm(rows, None, None, layer.weight, layer.bias, training=True)

    atoms = summed(gin.atom_features, graph.atoms)
    for depth, layer in enumerate([gin.first, *gin.later]):
        atoms = atoms.relu() if depth else atoms
        messages = (atoms[list(senders)] + summed(layer.bonds, bonds)).relu()
        gathered = (layer.own_weight * atoms).index_add(0, torch.tensor(receivers), messages)
        atoms = norm(layer.outer_norm, layer.narrow(norm(layer.inner_norm, layer.widen(gathered)).relu()))
    plain = torch.stack([part.mean(dim=0) for part in atoms.split(graph.sizes)])
    probe = torch.randn_like(plain)
    assert_same_gradients((gin() * probe).sum(), (plain * probe).sum(), gin.parameters())


@pytest.mark.parametrize("fragment_table", [False, True])
def test_molerec_matches_dense_attention_from_drugs_to_fragments(fragment_table):
    model = untrained("molerec", fragment_table=fragment_table)
    batch, _ = batch_of(model)
    outside = torch.from_numpy(~Formulary.of(model.schema, 3).has_fragment)
    fragments, drugs = model.interaction(model.fragments()), model.mean_of_molecules(model.molecules())
    scores = model.drug_query(drugs) @ model.fragment_key(fragments).T / 12**0.5
    attention = scores.masked_fill(outside, -torch.inf).softmax(dim=1)
    relevance = model.relevance[0](batch.last(model.query(batch))).sigmoid()
    plain = model.score(model.hidden(attention @ (relevance[:, :, None] * fragments)).relu())[..., 0]
    probe = torch.randn_like(plain)
    assert_same_gradients((model(batch) * probe).sum(), (plain * probe).sum(), model.parameters())


@pytest.mark.parametrize(
    ("model_id", "bias"), [("safedrug", "fragment_scores.bias"), ("molerec", "relevance.0.bias")]
)
def test_a_drugs_score_depends_on_its_own_fragments_and_no_others(model_id, bias):
    model = untrained(model_id, width=32)
    batch, targets = batch_of(model)
    model.loss(batch, targets).backward()
    model.optimizer().step()
    logits, has_fragment = model(batch).sum(dim=0), Formulary.of(model.schema, 3).has_fragment
    for label in (0, 4, 17):
        (gradient,) = torch.autograd.grad(logits[label], model.get_parameter(bias), retain_graph=True)
        np.testing.assert_array_equal(gradient != 0, has_fragment[label])


@pytest.mark.parametrize("model_id", ["safedrug", "molerec"])
def test_drugs_without_molecules_get_vectors_of_their_own_that_learn(model_id):
    model = untrained(model_id, with_molecules(("[Li+]",)), width=32)
    before = model.encode_drugs().detach()
    model.loss(*batch_of(model)).backward()
    model.optimizer().step()
    assert len(before.unique(dim=0)) == len(before)
    assert (model.encode_drugs() != before).flatten(1).any(dim=1).all()


@pytest.mark.parametrize(
    ("model_id", "expected"), [("safedrug", [1, 1, 0.4, 0]), ("molerec", [1, 1, np.exp(-1.25), np.exp(-5)])]
)
def test_beta_falls_from_one_once_the_ddi_rate_passes_its_target(model_id, expected):
    beta = untrained(model_id).accuracy_share(torch.tensor([0.0, 0.06, 0.09, 0.18]))
    np.testing.assert_allclose(beta, expected, atol=1e-5)


def test_drugs_are_encoded_once_for_an_evaluation_and_afresh_for_the_next():
    model, calls = untrained("safedrug"), []
    model.mpnn.register_forward_hook(lambda *_: calls.append(1))
    model.parts = 3
    model.predict(EXAMPLES)
    model.predict(EXAMPLES)
    assert len(calls) == 2
