"""ARCI's equations written plainly, on tensors padded to examples × visits × drugs.

It borrows the fast model's weights and none of its computation.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from visitbench_models.arci import Arci


def dense(layer, inputs):
    return functional.linear(inputs, layer.weight, layer.bias)


def padded(batch, visits):
    """Drug numbers and their mask, both (examples, visits, largest visit)."""
    steps, examples = (axis[batch.drugs.owners] for axis in batch.packing.cells)
    slots = np.arange(len(batch.drugs.values)) - batch.drugs.offsets[batch.drugs.owners]
    drugs = np.full((batch.sizes[0], visits, slots.max() + 1), -1)
    drugs[examples, steps, slots] = batch.drugs.values
    drugs = torch.from_numpy(drugs).to(batch.visits.device)
    return drugs.clamp(min=0), drugs >= 0


def attend(asking, answering, values, mask, heads):
    """Multi-head attention over the drugs that `mask` keeps. The inputs are (..., drugs, d)."""
    asking, answering, values = (
        part.unflatten(-1, (heads, -1)).transpose(-2, -3) for part in (asking, answering, values)
    )
    scores = asking @ answering.mT / asking.shape[-1] ** 0.5
    weights = scores.masked_fill(~mask[..., None, None, :], -1e9).softmax(dim=-1)
    return (weights @ values).transpose(-2, -3).flatten(-2), weights


def pool(attention, visits, mask):
    """Eqs. 16-19."""
    states, _ = nn.GRU.forward(attention.gru, visits.transpose(0, 1))
    scores = dense(attention.score, states.transpose(0, 1))
    weights = scores.masked_fill(~mask[..., None], -1e9).softmax(dim=1)
    return (weights * visits).sum(dim=1), weights


def contrast(intents, heads, temperature):
    """Eq. 13 or 14, summed over the anchors; the inputs are (examples, J, d/J)."""

    def similar(first, second):
        return (functional.cosine_similarity(first[:, :, None], second[:, None], dim=-1) / temperature).exp()

    to_heads, others = similar(intents, heads), 1 - torch.eye(intents.shape[1], device=intents.device)
    rivals = to_heads.sum(dim=2) + (similar(intents, intents) * others).sum(dim=2)
    return -(to_heads.diagonal(dim1=1, dim2=2) / rivals).log().sum(dim=1)


class PlainArci(Arci):
    def equations(self, batch):
        """Every quantity that a test compares, by name."""
        heads, cross = self.config.heads, self.paths.cross_visit
        drugs, mask = padded(batch, self.schema.max_history)
        present, keep = mask.any(dim=2), mask[..., None]
        embedded = self.paths.embedding(drugs) * keep  # Eq. 1
        query, key, value = dense(self.paths.visit_level.query_key_value, embedded).chunk(3, dim=-1)
        visit_level = attend(query, key, value, mask, heads)[0]  # Eq. 2

        first, *later = visit_level.unbind(dim=1)
        gathered, merged, attention = [first], [first], []
        for step, current in enumerate(later):
            query, value = (
                dense(cross.query, merged[-1]),
                dense(cross.previous_value, merged[-1]),
            )  # Eqs. 3, 5
            paths, weights = attend(
                dense(cross.key, current), query, value, mask[:, step], heads
            )  # Eqs. 4, 6, 7
            both = [part.unflatten(-1, (heads, -1)) for part in (paths, dense(cross.current_value, current))]
            merged.append(dense(cross.merge, torch.cat(both, dim=-1)).flatten(-2))  # Eq. 8
            gathered.append(paths)
            attention.append(weights)

        def summed(tokens):
            return (tokens * keep).sum(dim=2)

        def contrasted(visits):
            by_head = (visits * present[..., None]).unflatten(-1, (heads, -1)).transpose(1, 2)
            return dense(self.contrast, by_head.flatten(2))  # Eqs. 10-12

        visits = functional.dropout(summed(torch.stack(merged, dim=1)), self.config.dropout, self.training)
        pooled, visit_weights = pool(self.path_attention, visits, present)
        found = {"attention": attention, "visit_weights": visit_weights}
        if self.config.intents:
            intents = dense(self.intent, embedded.sum(dim=2))  # Eq. 9
            visits = functional.dropout(intents, self.config.dropout, self.training)
            pooled = torch.cat([pooled, pool(self.intent_attention, visits, present)[0]], dim=1)  # Eqs. 20-23
            found["intents"], found["visit_heads"] = contrasted(intents), contrasted(summed(visit_level))
            found["heads"] = contrasted(summed(torch.stack(gathered, dim=1)))
        return found | {"logits": dense(self.output[1], dense(self.output[0], pooled))}  # Eq. 24

    def forward(self, batch):
        return self.equations(batch)["logits"]

    def loss(self, batch, targets):
        config, found = self.config, self.equations(batch)
        probabilities = found["logits"].sigmoid()
        bce = functional.binary_cross_entropy_with_logits(found["logits"], targets)  # Eq. 25
        is_true, labels = targets.sort(dim=1, descending=True)
        hinge = functional.multilabel_margin_loss(probabilities, labels.where(is_true > 0, -1))  # Eq. 26
        loss = config.bce_weight * bce + config.hinge_weight * hinge
        if config.contrast_weight:
            for heads in (found["visit_heads"], found["heads"]):  # Eqs. 15, 27
                loss = (
                    loss
                    + config.contrast_weight * contrast(found["intents"], heads, config.temperature).mean()
                )
        if config.ddi_weight:
            interacts, chosen = self.interactions.matrix, (probabilities > 0.3).to(targets.dtype)
            pairs = (chosen.T @ chosen).fill_diagonal_(0)
            if (pairs * interacts).sum() > 0.04 * pairs.sum():
                loss = loss + config.ddi_weight * (probabilities.T @ probabilities * interacts).mean()
        return loss
