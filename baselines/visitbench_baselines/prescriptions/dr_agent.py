"""Dr. Agent (Gao et al., "Dr. Agent: Clinical predictive model via mimicked second opinions", JAMIA 2020).

Departures: attributes are added to each visit; the agents choose only among states that exist;
the baseline is detached in the advantage; at test they take their likeliest action.
"""

from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.model import Space, without
from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear, linear, tanh
from visitbench.layers.losses import bce
from visitbench.layers.recurrent import gru_step
from visitbench.layers.transfer import to_device
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.baseline import Baseline, BaselineConfig
from visitbench_baselines.prescriptions.visits import VisitEmbedding


class DrAgentConfig(BaselineConfig, frozen=True):
    actions: int = Field(4, ge=1)
    """K: how many past states the agents choose from."""
    policy_width: int = Field(64, ge=1)
    mix: float = Field(0.5, ge=0, le=1)
    """λ: the chosen states' share against the previous state."""
    discount: float = Field(0.9, ge=0, le=1)
    entropy_weight: float = Field(0.01, ge=0)


@dataclass(frozen=True)
class Decisions:
    """One agent's actions at one time step, each (examples,)."""

    action: Tensor
    log_probability: Tensor
    entropy: Tensor
    baseline: Tensor


class Agent(nn.Module):
    def __init__(self, config: DrAgentConfig) -> None:
        super().__init__()
        self.hidden = Linear(config.width, config.policy_width)
        self.policy = Linear(config.policy_width, config.actions)
        self.value = Linear(config.policy_width, 1)

    def forward(self, observation: Tensor, choices: int) -> Decisions:
        hidden = tanh(self.hidden(observation.detach()))
        log_policy = self.policy(hidden)[:, :choices].log_softmax(dim=1)
        policy = log_policy.exp()
        # A race of exponential clocks samples the policy, and never waits for the device.
        odds = policy / torch.empty_like(policy).exponential_() if self.training else policy
        action = odds.argmax(dim=1)
        taken = log_policy.gather(1, action.unsqueeze(1)).squeeze(1)
        return Decisions(action, taken, -(policy * log_policy).sum(dim=1), self.value(hidden).squeeze(1))


class DrAgent(Baseline):
    config: DrAgentConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    space = {
        "lr": (3e-4, 1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.1, 0.3, 0.5),
        "width": (64, 128, 256),
        "mix": (0.25, 0.5, 0.75),
        "batch_size": (32, 64, 128),
        "actions": (2, 4),
        "entropy_weight": (0.01, 0.1),
    }

    @classmethod
    def searched(cls, config: DrAgentConfig, schema: Schema) -> Space:
        """At a history's last visit, the agents choose among the states after each earlier one."""
        choices = schema.max_history - 1
        if min(choices, config.actions) <= 1:
            return without(cls.space, ["mix", "actions", "entropy_weight"])
        return without(cls.space, ["actions"] if choices <= min(cls.space["actions"]) else [])

    def __init__(self, config: DrAgentConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.embedding = VisitEmbedding(schema, config.width, dropout=0.0)
        self.cell = nn.GRUCell(config.width, config.width)
        self.history_agent, self.visit_agent = Agent(config), Agent(config)
        self.output = nn.Sequential(Dropout(config.dropout), Linear(config.width, len(schema.labels)))

    def _run(self, batch: DrugBatch) -> tuple[Tensor, list[tuple[Decisions, Decisions]]]:
        """The logits, and both agents' decisions at each visit but the first, which offers no choice."""
        cell, visits = self.cell, self.embedding(batch)
        first, *later = linear(visits, cell.weight_ih, cell.bias_ih).split(batch.sizes)
        states, decisions = [gru_step(first, None, cell.weight_hh, cell.bias_hh)], []
        past = torch.zeros_like(states[0][: batch.packing.several]).unsqueeze(1)
        for visit, projected in zip(visits.split(batch.sizes)[1:], later, strict=True):
            previous = states[-1][: len(visit)]
            # (examples, choices, width): action k is the state k visits before the previous one.
            past = torch.cat([previous.unsqueeze(1), past[: len(visit), : self.config.actions - 1]], dim=1)
            both = self.history_agent(previous, past.shape[1]), self.visit_agent(visit, past.shape[1])
            actions = torch.stack([decision.action for decision in both], dim=1)
            chosen = past.gather(1, actions.unsqueeze(-1).expand(-1, -1, past.shape[2])).mean(dim=1)
            mixed = torch.lerp(previous, chosen, self.config.mix)
            states.append(gru_step(projected, mixed, cell.weight_hh, cell.bias_hh))
            decisions.append(both)
        return self.output(batch.last(torch.cat(states))), decisions

    def forward(self, batch: DrugBatch) -> Tensor:
        return self._run(batch)[0]

    def _returns(self, batch: DrugBatch, logits: Tensor, targets: Tensor) -> Tensor:
        """(decisions,): the final reward, discounted back to each decision and standardised."""
        confidence = 2 * logits.detach().sigmoid() - 1
        if self.schema.objective == "sets":
            reward = (confidence * targets).sum(dim=1) / targets.sum(dim=1).clamp(min=1)
        else:  # Many examples have no true label, so a right "no" counts too.
            reward = (confidence * (2 * targets - 1)).mean(dim=1)
        packing, later = batch.packing, slice(batch.sizes[0], None)
        discount = to_device(
            (self.config.discount ** packing.remaining[later]).astype("float32"), logits.device
        )
        returns = reward[packing.owners[later]] * discount
        return (returns - returns.mean()) / (returns.std(correction=0) + 1e-6)

    def loss(self, batch: DrugBatch, targets: Tensor) -> Tensor:
        """BCE, and for each agent REINFORCE with a learned baseline and an entropy bonus."""
        logits, decisions = self._run(batch)
        loss = bce(logits, targets).mean()
        if not decisions:
            return loss
        returns = self._returns(batch, logits, targets)
        for agent in zip(*decisions, strict=True):
            advantage = returns - torch.cat([step.baseline for step in agent])
            reinforce = -torch.cat([step.log_probability for step in agent]) * advantage.detach()
            bonus = self.config.entropy_weight * torch.cat([step.entropy for step in agent])
            loss = loss + (reinforce + advantage.square() - bonus).sum() / len(logits)
        return loss
