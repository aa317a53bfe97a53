"""The recipe in docs/pytorch.md gives right gradients, and its example learns."""

import re
from pathlib import Path

import pytest

import divcheck as dc

torch = pytest.importorskip("torch")

PAGE = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text("utf-8")
RECIPE, TRAINING = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)


def executed(*blocks):
    torch.set_num_threads(1)
    namespace = {}
    exec("\n".join(blocks), namespace)
    return namespace


def batches(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(n, *shape, generator=generator).to(dtype).requires_grad_() for n in (5, 4)]


@pytest.mark.parametrize("shape", [(), (1,), (2,)])
@pytest.mark.parametrize(
    "divergence",
    [dc.W1Proximal(), dc.W2Proximal(0.5), dc.MMDMoreau(kernel=dc.kernels.Gaussian(1))],
    ids=repr,
)
def test_gradients_match_finite_differences(divergence, shape):
    loss = executed(RECIPE)["divergence_loss"]
    assert torch.autograd.gradcheck(lambda x, y: 3 * loss(divergence, x, y, 1e-11), batches(*shape))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_short_floats_keep_their_type(dtype):
    x, y = batches(2, dtype=dtype)
    value = executed(RECIPE)["divergence_loss"](dc.W1Proximal(), x, y)
    value.backward()
    assert value.dtype == x.grad.dtype == y.grad.dtype == dtype
    assert value.item() == pytest.approx(dc.estimate(dc.W1Proximal(), x, y).value, rel=1e-2)


def test_second_derivatives_are_refused():
    x, y = batches(2)
    value = executed(RECIPE)["divergence_loss"](dc.W2Proximal(), x, y)
    (gradient,) = torch.autograd.grad(value**2, x, create_graph=True)
    with pytest.raises(RuntimeError, match="twice"):
        gradient.sum().backward()


def test_the_example_recovers_centre_and_scale():
    fitted = executed(RECIPE, TRAINING)
    assert fitted["centre"].tolist() == pytest.approx([2, -1], abs=0.3)
    assert fitted["log_scale"].exp().item() == pytest.approx(3, rel=0.08)
