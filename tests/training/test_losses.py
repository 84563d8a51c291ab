import pytest
import torch

from tests.examples import drug_schema
from visitbench.layers.losses import Interactions, hinge


def test_the_closed_form_hinge_is_the_sum_over_pairs():
    torch.manual_seed(0)
    probabilities, targets = torch.rand(6, 9), (torch.rand(6, 9) < torch.linspace(0, 1, 6)[:, None]).float()
    pairs = (1 - (probabilities[:, :, None] - probabilities[:, None])).clamp(min=0)
    expected = (pairs * targets[:, :, None] * (1 - targets[:, None])).sum(dim=(1, 2)) / 9
    torch.testing.assert_close(hinge(probabilities, targets), expected)


def test_ddi_rates_and_penalty_on_a_worked_example():
    interactions = Interactions(drug_schema(tuple("ABC"), tuple("ABC"), interactions=((0, 1),)))
    probabilities = torch.tensor([[0.9, 0.6, 0.8], [1.0, 0.1, 0.0], [1.0, 0.0, 1.0]])
    assert interactions.rate(probabilities).tolist() == pytest.approx([1 / 3, 0, 0])
    assert interactions.pooled_rate(probabilities, 0.5) == pytest.approx(1 / 4)
    assert interactions.penalty(probabilities).tolist() == pytest.approx([1.08, 0.2, 0])
