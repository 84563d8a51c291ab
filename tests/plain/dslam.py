"""DSLAM as its equations read: one patient at a time, one padded note at a time."""

import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from transformers import AutoModel, AutoTokenizer


class PlainDslam(nn.Module):
    def __init__(self, model):
        """Start from the weights of a fine-tuned `Dslam`, sharing none of its code."""
        super().__init__()
        self.config = config = model.config
        folder, inputs, width = model.encoder.pretrained.folder, model.encoder.width, config.width
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.bert = AutoModel.from_config(model.encoder.bert.config, add_pooling_layer=False)
        self.prior_gru = nn.GRU(width, width, bidirectional=True)
        self.history_gru = nn.GRU(width, width, bidirectional=True)
        self.fc1, self.fc2, self.fc6, self.fc7 = (nn.Linear(width, width) for _ in range(4))
        self.fc3, self.fc4 = (nn.Linear(inputs, width, bias=False) for _ in range(2))
        self.gate, self.fc5 = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width)
        self.fc8 = nn.Linear(width, len(model.schema.labels))
        self.dropout, self.gate_dropout = nn.Dropout(config.dropout), nn.Dropout(config.gate_dropout)
        self.load_state_dict({own_name(name): value for name, value in model.state_dict().items()})
        self.to(model.device)
        self.descriptions = self.tokenise(model.schema.descriptions, padding="longest")

    def tokenise(self, texts, padding="max_length"):
        tokens = self.tokenizer(
            [text.lower() for text in texts],
            padding=padding,
            truncation=True,
            max_length=self.config.max_tokens,
            return_tensors="pt",
        ).to(self.fc8.weight.device)
        return tokens["input_ids"], tokens["attention_mask"]

    def label_vectors(self):
        ids, mask = self.descriptions
        states = self.bert(ids, mask).last_hidden_state
        return (states * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)  # Eq. 10

    def attend(self, ids, mask, labels):
        """One note's vector, and its tokens' weights."""
        states, padding = self.bert(ids[None], mask[None]).last_hidden_state[0], mask == 0  # Eq. 9
        tokens = self.fc3(states)
        if self.config.attention == "label":
            similarity = tokens @ self.fc4(labels).T  # Eq. 11
        else:
            similarity = (tokens @ self.fc4(states).T).masked_fill(padding[None], -torch.inf)
        best = similarity.max(dim=1).values / states.shape[-1] ** 0.5
        weights = best.masked_fill(padding, -torch.inf).softmax(dim=0)  # Eq. 12
        return weights @ tokens, weights  # Eq. 13

    def patient(self, notes, labels):
        """Each visit's logits and KL. The logits come from a sample in training, else from the mean."""
        means, logits, divergences = [labels.new_zeros(self.config.width)], [], []
        for visit, (ids, mask) in enumerate(zip(*notes, strict=True)):
            note = self.dropout(self.attend(ids, mask, labels)[0])
            both = torch.cat([self.history_gru(torch.stack(means))[1].mean(dim=0), note])
            combined = self.dropout(self.fc5(both * self.gate_dropout(self.gate(both)).sigmoid()))  # Eq. 14
            posterior = _normal(self.fc6(combined), self.fc7(combined))
            if visit == 0:
                prior = _normal(means[0], means[0])
            else:
                state = self.prior_gru(means[-1][None])[1].mean(dim=0)
                prior = _normal(self.fc1(state), self.fc2(state))  # Eqs. 6 and 7
            divergence = kl_divergence(posterior, prior)
            summed = {"sum": True, "mean": False, "released": visit == 0}[self.config.kl_reduction]
            divergences.append(divergence.sum() if summed else divergence.mean())
            noise = torch.randn_like(posterior.mean) if self.training else 0
            logits.append(self.fc8(posterior.mean + noise * posterior.stddev))  # Eqs. 15 and 16
            means.append(posterior.mean)
        return torch.stack(logits), torch.stack(divergences)

    def loss(self, patients):
        """The negative ELBO of a batch: a list of (tokenised notes, targets), one for each patient."""
        labels, losses = self.label_vectors(), []
        for notes, targets in patients:
            logits, divergences = self.patient(notes, labels)
            likelihood = nn.functional.binary_cross_entropy_with_logits(logits, targets)
            losses.append(likelihood + self.config.kl_weight * divergences.mean())
        return torch.stack(losses).mean()

    def patients(self, examples):
        """What `loss` takes, from examples that label every visit in order."""
        truth = torch.from_numpy(examples.truth()).float().to(self.fc8.weight.device)
        rows = [(examples.patients == patient).nonzero()[0] for patient in sorted(set(examples.patients))]
        return [(self.tokenise(examples.notes.take(examples.history[own[-1]])), truth[own]) for own in rows]


def _normal(mean, log_variance):
    return Normal(mean, (log_variance / 2).exp(), validate_args=False)


_NAMES = {
    "encoder.bert.": "bert.{}",
    "prior.directions.0.": "prior_gru.{}_l0",
    "prior.directions.1.": "prior_gru.{}_l0_reverse",
    "posterior.history.forwards.": "history_gru.{}_l0",
    "posterior.history.backwards.": "history_gru.{}_reverse",
    "posterior.forget_gate.0.": "gate.{}",
    "attention.": "{}",
    "prior.": "{}",
    "posterior.": "{}",
    "": "{}",
}


def own_name(name):
    """The plain version's name for a parameter of `Dslam`."""
    prefix = next(filter(name.startswith, _NAMES))
    return _NAMES[prefix].format(name.removeprefix(prefix))
