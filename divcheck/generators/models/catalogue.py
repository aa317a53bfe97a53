"""The table of the seven models."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.generators.models import adversarial, continuous, diffusion, particles
from divcheck.generators.models.critics import NetworkCritic, critic_slopes
from divcheck.generators.models.network import Field, Floats, Network, Shape
from divcheck.generators.models.priors import Prior
from divcheck.generators.models.training import Training, TrainingOptions, TrainingTask

Push = Callable[[list[Network], Floats, Prior, TrainingOptions, np.random.Generator], Floats]

_COMMON = ("raw", "steps", "rate", "batch", "width")


def _fitted_prior(data: Array, raw: bool) -> Prior:
    return Prior(data.shape[1]) if raw else Prior.matching(data)


def _standard_prior(data: Array, raw: bool) -> Prior:
    return Prior(data.shape[1])


def _wide_prior(data: Array, raw: bool) -> Prior:
    """Noise that drowns the farthest point."""
    return Prior(data.shape[1], max(float(radii(data).max()), 10.0))


def _through_map(networks: list[Network], latent: Floats, *_: Any) -> Floats:
    return adversarial.generate(networks[0], latent)


def _through_ode(networks: list[Network], latent: Floats, *_: Any) -> Floats:
    return continuous.flow_back(networks[0], latent)


def _through_moves(slopes: particles.Slopes) -> Push:
    return lambda networks, latent, _, settings, __: particles.replay(
        slopes, networks, latent, settings
    )


def _through_sde(
    networks: list[Network],
    latent: Floats,
    prior: Prior,
    _: TrainingOptions,
    rng: np.random.Generator,
) -> Floats:
    return diffusion.reverse_sde(networks[0], latent, prior.scale, rng)


@dataclass(frozen=True)
class Model:
    train: Callable[[TrainingTask], Training]
    push: Push  # Carries points of the prior to the data.
    shape: Callable[[int, int], Shape]
    prior: Callable[[Array, bool], Prior]
    extras: tuple[str, ...] = ()
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> tuple[str, ...]:
        return _COMMON + self.extras


MODELS = {
    "w1-gan": Model(
        adversarial.train_w1_gan, _through_map, Field.shape, _fitted_prior, ("alpha", "L")
    ),
    "w1-gpa": Model(
        particles.train_w1_gpa,
        _through_moves(particles.bounded_slopes),
        Field.shape,
        _fitted_prior,
        ("alpha", "L", "moves", "dt"),
    ),
    "ot-flow": Model(
        partial(continuous.train_flow, proximal=True),
        _through_ode,
        continuous.velocity_shape,
        _standard_prior,
        ("lam",),
        {"width": 32, "steps": 2000},
    ),
    "ve-sgm": Model(
        diffusion.train_diffusion,
        _through_sde,
        continuous.velocity_shape,
        _wide_prior,
        defaults={"steps": 8000, "batch": 512},
    ),
    "gan": Model(
        adversarial.train_gan,
        _through_map,
        Field.shape,
        _fitted_prior,
        ("alpha",),
        {"steps": 1500, "rate": 3e-3},
    ),
    "gpa": Model(
        particles.train_gpa,
        _through_moves(critic_slopes),
        NetworkCritic.shape,
        _fitted_prior,
        ("alpha", "moves", "dt"),
        {"steps": 8000, "rate": 3e-3},
    ),
    "cnf": Model(
        partial(continuous.train_flow, proximal=False),
        _through_ode,
        continuous.velocity_shape,
        _standard_prior,
        defaults={"width": 32, "steps": 2000},
    ),
}


def find_model(name: str) -> Model:
    if not isinstance(name, str) or name not in MODELS:
        raise ValueError(f"There is no model {name!r}; choose from {', '.join(MODELS)}.")
    return MODELS[name]
