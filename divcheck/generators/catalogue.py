"""The seven network models, each in this library's version and in the paper's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.generators.models import adversarial, continuous, diffusion, particles
from divcheck.generators.models.critics import NetworkCritic, critic_slopes
from divcheck.generators.models.network import Field, Floats, Network, Shape
from divcheck.generators.models.priors import Prior
from divcheck.generators.models.training import Training, TrainingOptions
from divcheck.generators.paper import critics, flows, potential

# Of the weights (one row a network), points of the prior, the prior, the settings and `rng`.
Push = Callable[[Floats, Floats, Prior, TrainingOptions, np.random.Generator], Floats]

AUTO = "auto"

_COMMON = ("raw", "steps", "rate", "batch", "width")


@dataclass(frozen=True)
class Model:
    train: Callable[..., Training]  # Of a TrainingTask.
    push: Push  # Carries points of the prior to the data.
    size: Callable[[int, int], int]  # Weights in a network, given the dimension and the width.
    prior: Callable[[Array], Prior]
    extras: tuple[str, ...] = ()
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> tuple[str, ...]:
        return _COMMON + self.extras


def _standard_prior(data: Array) -> Prior:
    return Prior(data.shape[1])


def _wide_prior(data: Array) -> Prior:
    """Noise that drowns the farthest point."""
    return Prior(data.shape[1], max(float(radii(data).max()), 10.0))


def _on_networks(
    shape: Callable[[int, int], Shape], carry: Callable[..., Floats]
) -> tuple[Push, Callable[[int, int], int]]:
    """`push` and `size`, for a `carry` that takes networks in place of their weights."""

    def push(
        weights: Floats,
        latent: Floats,
        prior: Prior,
        settings: TrainingOptions,
        rng: np.random.Generator,
    ) -> Floats:
        networks = [Network(shape(prior.d, settings.width), row) for row in weights]
        return carry(networks, latent, prior, settings, rng)

    return push, lambda d, width: shape(d, width).size


def _moves(slopes: particles.Slopes) -> Callable[..., Floats]:
    return lambda networks, z, _, settings, __: particles.replay(slopes, networks, z, settings)


_MAP = _on_networks(Field.shape, lambda networks, z, *_: adversarial.generate(networks[0], z))
_ODE = _on_networks(
    continuous.velocity_shape, lambda networks, z, *_: continuous.flow_back(networks[0], z)
)
_SDE = _on_networks(
    continuous.velocity_shape,
    lambda networks, z, prior, _, rng: diffusion.reverse_sde(networks[0], z, prior.scale, rng),
)

MODELS = {
    "w1-gan": Model(adversarial.train_w1_gan, *_MAP, Prior.matching, ("alpha", "L")),
    "w1-gpa": Model(
        particles.train_w1_gpa,
        *_on_networks(Field.shape, _moves(particles.bounded_slopes)),
        Prior.matching,
        ("alpha", "L", "moves", "dt"),
    ),
    "ot-flow": Model(
        partial(continuous.train_flow, proximal=True),
        *_ODE,
        _standard_prior,
        ("lam",),
        {"width": 32, "steps": 2000},
    ),
    "ve-sgm": Model(
        diffusion.train_diffusion, *_SDE, _wide_prior, defaults={"steps": 8000, "batch": 512}
    ),
    "gan": Model(
        adversarial.train_gan, *_MAP, Prior.matching, ("alpha",), {"steps": 1500, "rate": 3e-3}
    ),
    "gpa": Model(
        particles.train_gpa,
        *_on_networks(NetworkCritic.shape, _moves(critic_slopes)),
        Prior.matching,
        ("alpha", "moves", "dt"),
        {"steps": 8000, "rate": 3e-3},
    ),
    "cnf": Model(
        partial(continuous.train_flow, proximal=False),
        *_ODE,
        _standard_prior,
        defaults={"width": 32, "steps": 2000},
    ),
}


def _pair(plain: str, regularised: str, model: Model, weight: str) -> dict[str, Model]:
    """Two models that share everything but the proximal, and the option that weighs it."""
    return {
        plain: replace(model, train=partial(model.train, proximal=False)),
        regularised: replace(
            model,
            train=partial(model.train, proximal=True),
            extras=(*model.extras, weight),
        ),
    }


_PAPER_GAN = Model(
    critics.train_gan,
    lambda weights, z, _, settings, __: critics.generate(weights[0], z, settings),
    lambda d, width: critics.weight_count(critics.gan_sizes(d, width, d)),
    _standard_prior,
    ("alpha",),
    {"steps": 170_000, "rate": 2e-4, "batch": 500, "L": 1},
)
_PAPER_GPA = Model(
    critics.train_gpa,
    lambda weights, z, _, settings, __: critics.replay(weights, z, settings),
    lambda d, width: critics.weight_count(critics.gpa_sizes(d, width)),
    _standard_prior,
    ("alpha", "moves", "dt"),
    {"steps": 30_000, "moves": 10_000, "dt": 5, "rate": 5e-3, "batch": 10_000, "width": 32, "L": 1},
)
_PAPER_FLOW = Model(
    flows.train_flow,
    lambda weights, z, _, settings, __: flows.generate(weights[0], z, settings),
    potential.weight_count,
    _standard_prior,
    ("time_steps",),
    {"steps": 2000, "rate": 0.1, "batch": 10_000, "width": 32, "lam": 0.005},
)
PAPER_MODELS = {
    **_pair("gan", "w1-gan", _PAPER_GAN, "L"),
    **_pair("gpa", "w1-gpa", _PAPER_GPA, "L"),
    **_pair("cnf", "ot-flow", _PAPER_FLOW, "lam"),
    "ve-sgm": replace(MODELS["ve-sgm"], defaults={"steps": 100_000, "batch": 512}),
}


def find_model(name: str, paper: bool = False) -> Model:
    if not isinstance(name, str) or name not in MODELS:
        raise ValueError(f"There is no model {name!r}; choose from {AUTO}, {', '.join(MODELS)}.")
    return (PAPER_MODELS if paper else MODELS)[name]
