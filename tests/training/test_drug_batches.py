import numpy as np
import torch

from visitbench.contract import planted
from visitbench.training.drugs import DrugBatcher


def test_a_padded_batch_holds_each_history_oldest_first_then_zeros():
    examples = planted.prescriptions(10).examples
    batch = DrugBatcher(examples, torch.device("cpu")).batch(np.arange(len(examples)))
    for row, padded, real in zip(batch.rows, batch.pad(batch.visits), batch.mask, strict=True):
        history = examples.drugs.take(examples.history[row]).multi_hot(len(examples.schema.drugs))
        assert np.array_equal(padded[real], history)
        assert not padded[len(history) :].any()
