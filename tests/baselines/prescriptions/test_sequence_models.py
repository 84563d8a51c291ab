"""RETAIN, the Transformer, Dr. Agent, MICRON and GAMENet against their equations, one example at a time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.baselines.prescriptions.support import COHORT, EXAMPLES, batch_of, class_of, histories, untrained
from visitbench.contract import planted
from visitbench.contract.fitting import fit
from visitbench.core.ragged import Ragged
from visitbench.evaluation.choosing import prauc
from visitbench.evaluation.splitters import RandomSplits


@torch.no_grad()
def assert_predicts(model, logits_of):
    expected = torch.stack([logits_of(visits) for visits in histories()]).sigmoid()
    np.testing.assert_allclose(model.predict(EXAMPLES), expected, atol=2e-6)


def test_retain_reads_visits_in_reverse_time():
    model = untrained("retain")
    attention = model.attention

    def logits(visits):
        newest_first = model.embedding.sum(visits).flip(0)
        alpha = attention.alpha.score(attention.alpha.gru(newest_first)[0]).softmax(dim=0)
        beta = attention.beta(attention.beta_gru(newest_first)[0]).tanh()
        return model.output((alpha * beta * newest_first).sum(dim=0))

    assert_predicts(model, logits)


def test_retains_attention_takes_padded_histories_in_any_order():
    model = untrained("retain")
    values = nn.utils.rnn.pad_sequence([model.embedding.sum(visits) for visits in histories()], True, 9.0)
    scores = model.output(model.attention(values, EXAMPLES.history.lengths)).sigmoid()
    np.testing.assert_allclose(scores.detach(), model.predict(EXAMPLES), atol=2e-6)


def test_the_transformer_is_torchs_encoder_read_at_the_latest_visit():
    model, layers = untrained("transformer", layers=2, heads=3), []
    for ours in model.layers:
        layer = nn.TransformerEncoderLayer(12, 3, 48, dropout=0, activation="gelu", norm_first=True)
        layer.self_attn.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
        layer.self_attn.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
        layer.self_attn.out_proj, layer.norm1 = ours.mix[0], ours.norm
        layer.norm2, layer.linear1, _, layer.linear2, _ = ours.feed_forward
        layers.append(layer)

    def logits(visits):
        states = model.embedding.sum(visits) + model.positions[: len(visits)].flip(0)
        return model.output(nn.Sequential(*layers)(states)[-1])

    assert_predicts(model, logits)


@pytest.mark.parametrize("actions", [2, 4])
def test_dr_agent_mixes_the_states_that_its_agents_choose(actions):
    model = untrained("dr-agent", actions=actions, mix=0.3)

    def logits(visits):
        states = [torch.zeros(12)]
        for visit in model.embedding.sum(visits):
            past = states[::-1][:actions]
            first, second = (
                past[agent.policy(agent.hidden(seen).tanh())[: len(past)].argmax()]
                for agent, seen in ((model.history_agent, states[-1]), (model.visit_agent, visit))
            )
            states.append(model.cell(visit, 0.3 * (first + second) / 2 + 0.7 * states[-1]))
        return model.output(states[-1])

    assert_predicts(model, logits)


@pytest.mark.parametrize(("sign", "rewarded"), [(1, 0), (-1, 1)])
def test_the_policy_gradient_teaches_both_agents_the_rewarded_action(sign, rewarded):
    examples = COHORT.examples.take(np.flatnonzero(COHORT.examples.history.lengths == 2)[:64])
    model = untrained("dr-agent", mix=1.0)
    # Every state is positive, so keeping the first (action 0) or zeros (action 1) moves all logits one way.
    for parameter in [*model.cell.parameters(), model.output[-1].bias]:
        nn.init.zeros_(parameter)
    nn.init.constant_(model.cell.bias_ih[24:], 2.0)
    nn.init.constant_(model.output[-1].weight, sign / 12)
    agents, (batch, targets) = (model.history_agent, model.visit_agent), batch_of(model, examples)
    optimizer = torch.optim.Adam([weight for agent in agents for weight in agent.parameters()], lr=0.02)
    for _ in range(30):
        optimizer.zero_grad()
        model.loss(batch, targets).backward()
        optimizer.step()
    for decisions in model._run(batch)[1][0]:
        assert (decisions.action == rewarded).float().mean() > 0.9


def health(model, visits):
    return model.health(model.embedding.sum(visits))


def test_micron_adds_up_residuals():
    model = untrained("micron")

    def logits(visits):
        vectors = health(model, visits)
        return model.prescription(vectors[0]) + model.prescription(vectors.diff(dim=0)).sum(dim=0)

    assert_predicts(model, logits)


def test_micron_can_read_the_latest_visit_alone():
    model = untrained("micron", accumulate=False)
    assert_predicts(model, lambda visits: model.prescription(health(model, visits)[-1]))


def test_micron_learns_from_long_histories_too():
    fitted = fit(class_of("micron"), planted.prescriptions(), Path(), {"epochs": 25, "patience": 25})
    long = fitted.test.history.lengths > 2
    assert prauc(fitted.test.truth()[long], fitted.scores[long]) > 0.6


def test_microns_loss_covers_two_visits_and_the_reconstruction():
    model = untrained("micron", reconstruction_weight=3.0, margin_weight=0.0, ddi_weight=0.0)
    bce, losses = functional.binary_cross_entropy_with_logits, []
    for visits, truth in zip(histories(), torch.from_numpy(EXAMPLES.truth()).float(), strict=True):
        logits = model.prescription(health(model, visits))
        changes = model.prescription(health(model, visits).diff(dim=0))
        loss = bce(logits[0] + changes.sum(dim=0), truth)
        if len(visits) > 1:
            loss = 0.75 * loss + 0.25 * bce(logits[-2], visits[-1, 1:])
        rebuilt = logits[:-1] + changes
        losses.append(loss + 3 * (logits[1:].sigmoid() - rebuilt.sigmoid()).square().mean(dim=1).sum())
    torch.testing.assert_close(model.loss(*batch_of(model)), torch.stack(losses).mean())


def test_micron_edits_the_previous_set_only_with_repeats():
    repeats = replace(EXAMPLES, schema=EXAMPLES.schema.model_copy(update={"repeats": True}))
    settings = {"add_above": 0.15, "remove_below": 0.02}
    plain = untrained("micron", **settings).predict(EXAMPLES)
    edited = untrained("micron", repeats, **settings).predict(repeats) > 0.5
    previous = np.array([visits[-1, 1:].numpy() for visits in histories()], bool)
    np.testing.assert_array_equal(edited, (previous | (plain >= 0.15)) & (plain > 0.02))
    assert (edited & previous).any() and (edited & ~previous).any() and (~edited & previous).any()


def test_gamenet_reads_its_graphs_and_a_dynamic_memory_of_earlier_visits():
    model = untrained("gamenet")

    def convolved(gcn):
        first, second = gcn.first[0], gcn.second
        return gcn.graph @ (gcn.graph @ first.weight.T + first.bias).relu() @ second.weight.T + second.bias

    def logits(visits):
        memory = convolved(model.ehr_gcn) - model.ddi_share * convolved(model.ddi_gcn)
        one, other = model.query.embedding.sum(visits).chunk(2, dim=1)
        queries = model.query.query(
            torch.cat([model.query.first(one)[0], model.query.second(other)[0]], dim=1)
        )
        from_bank = (memory @ queries[-1]).softmax(dim=0) @ memory
        from_history = (queries[:-1] @ queries[-1]).softmax(dim=0) @ visits[1:, 1:] @ memory
        return model.output(torch.cat([queries[-1], from_bank, from_history]))

    assert_predicts(model, logits)


def test_a_pair_that_only_test_or_validation_patients_have_stays_out_of_the_graph():
    split, targets = RandomSplits().draw(COHORT), COHORT.examples.truth()
    # The planted patients never have two stages of one thread at once.
    for rows, pair in ((split.train, [0, 1]), (split.valid, [2, 3]), (split.test, [4, 5])):
        targets[rows[0]] = np.isin(np.arange(36), pair)
    cohort = replace(COHORT, examples=replace(COHORT.examples, targets=Ragged.from_multi_hot(targets)))
    graph = fit(class_of("gamenet"), cohort, Path(), {"epochs": 1}).model.ehr_gcn.graph
    assert graph[0, 1] > 0
    assert graph[2, 3] == graph[4, 5] == 0
    torch.testing.assert_close(graph.sum(dim=1), torch.ones(36))


def test_gamenet_turns_to_the_ddi_loss_less_often_as_it_cools():
    model = untrained("gamenet")
    assert model.accuracy_share(torch.full((5000,), 0.06)).all()
    for model.epoch in (0, 10):
        switched = 1 - model.accuracy_share(torch.full((5000,), 0.26)).mean()
        assert switched == pytest.approx(np.exp(-0.2 / (0.5 * 0.85**model.epoch)), abs=0.03)
