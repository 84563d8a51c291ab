import pytest
import torch
from torch.nn import functional

from visitbench.layers import kernels


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(101, 200, 300), (1003, 60, 90), (256, 300, 70)])
@pytest.mark.parametrize("fixed_rows", [False, True])
def test_the_onednn_linear_layer_has_torchs_values_and_gradients(
    rows, inputs, outputs, fixed_rows, monkeypatch
):
    monkeypatch.setattr(kernels, "_has_product", lambda: True)
    torch.manual_seed(0)
    layer, wider = kernels.Linear(inputs, outputs), torch.randn(rows, inputs + 1, requires_grad=True)
    ours, theirs = (
        layer(wider[:, 1:], fixed_rows=fixed_rows),
        functional.linear(wider[:, 1:], *layer.parameters()),
    )
    assert "OneDnn" in ours.grad_fn.name()
    probe, leaves = torch.randn(rows, outputs), [wider, *layer.parameters()]
    first, second = ((out, *torch.autograd.grad(out.mul_(2), leaves, probe)) for out in (ours, theirs))
    torch.testing.assert_close(first, second, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("rate", [0.01, 0.5, 0.9])
def test_dropout_drops_at_its_rate_everywhere_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = kernels.Dropout(rate), torch.ones(50_001, 4)
    dropped = dropout(ones)
    torch.testing.assert_close((dropped == 0).float().mean(dim=0), torch.full((4,), rate), rtol=0, atol=0.007)
    assert dropped.max() == pytest.approx(1 / (1 - rate), rel=1e-3)
    assert torch.equal(dropout.eval()(ones), ones)


def test_tanh_has_torchs_values_and_gradients():
    inputs = torch.linspace(-100, 100, 2001, requires_grad=True)
    ours, theirs = (
        (out, *torch.autograd.grad(out.sum(), inputs)) for out in (kernels.tanh(inputs), inputs.tanh())
    )
    torch.testing.assert_close(ours, theirs)


def test_a_torch_without_the_private_product_gets_the_public_layer(monkeypatch):
    def gone(*_):
        raise AttributeError("_linear_pointwise")

    monkeypatch.setattr(kernels, "_product", gone)
    monkeypatch.setattr(kernels, "_has_product", kernels._has_product.__wrapped__)
    inputs, weight = torch.randn(300, 200), torch.randn(300, 200)
    assert torch.equal(kernels.linear(inputs, weight), functional.linear(inputs, weight))
