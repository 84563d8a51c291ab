"""Times one PyHealth model through its own loader and trainer. `peers` runs this in .venv-peer.

Usage: python -m tests.speed.pyhealth_side FOLDER MODEL SECONDS DEVICE
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from time import perf_counter

import torch
from pyhealth import models
from pyhealth.datasets import SampleEHRDataset, get_dataloader
from pyhealth.trainer import Trainer
from torch.utils.data import Subset

from tests.speed.timing import BATCH, WIDTH, Timing, peak_bytes, sampled

_ONE_STREAM = {"feature_keys": ["conditions"], "label_key": "drugs", "mode": "multilabel"}
_MODELS = {
    "retain": (models.RETAIN, _ONE_STREAM),
    "transformer": (models.Transformer, _ONE_STREAM),
    "dr-agent": (models.Agent, {**_ONE_STREAM, "hidden_dim": WIDTH, "n_actions": 4}),
    "micron": (models.MICRON, {"hidden_dim": WIDTH}),
    "gamenet": (models.GAMENet, {"hidden_dim": WIDTH}),
    "safedrug": (models.SafeDrug, {"hidden_dim": WIDTH}),
    "molerec": (models.MoleRec, {"hidden_dim": WIDTH}),
}


@torch.no_grad()
def _predict_few_drugs(model):
    """These two loop over every predicted pair of drugs. Untrained, they predict half of all drugs, so their
    first batches would be slower than those of a real run."""
    if isinstance(model, models.SafeDrug):
        model.safedrug.mpnn_layernorm.weight.fill_(0.1)
        model.safedrug.mpnn_layernorm.bias.fill_(1.0)
        model.safedrug.bipartite_output.bias.fill_(-3.0)
    if isinstance(model, models.MoleRec):
        model.layer.score_extractor[-1].bias.fill_(-3.0)


def measure(folder, model_id, budget, device):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of torch.
    training, test = json.loads((folder / "examples.json").read_text())
    samples = [
        {"patient_id": str(patient), "visit_id": str(number), "drugs": drugs}
        | dict.fromkeys(("conditions", "procedures", "drugs_hist"), history)
        for number, (patient, history, drugs) in enumerate(training + test)
    ]

    start = perf_counter()
    dataset, (model_class, settings) = SampleEHRDataset(samples), _MODELS[model_id]
    model = model_class(dataset, embedding_dim=WIDTH, **settings)
    _predict_few_drugs(model)
    scored = ["pr_auc_samples", "f1_samples", "jaccard_samples"]
    trainer = Trainer(model, metrics=scored, device=device, enable_logging=False)
    set_up = perf_counter() - start

    def train(count):
        rows = torch.randperm(len(training))[:count].tolist()
        trainer.train(get_dataloader(Subset(dataset, rows), BATCH), epochs=1)

    def test_pass(count):
        trainer.evaluate(get_dataloader(Subset(dataset, range(len(training), len(training) + count)), BATCH))

    epoch, timed, batches = sampled(train, len(training), budget, device)
    tested = sampled(test_pass, len(test), budget / 2, device)[0]
    return Timing(set_up, epoch, tested, timed, batches, peak_bytes(device))


if __name__ == "__main__":
    folder, model_id, budget, device = sys.argv[1:]
    timing = measure(Path(folder), model_id, float(budget), device)
    Path(folder, "timing.json").write_text(json.dumps(asdict(timing)))
