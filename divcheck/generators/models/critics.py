"""The two critics that tell generated points where to go: the solver's, and a network."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from divcheck.core.bracket import ConvergenceError
from divcheck.divergences import W1Proximal
from divcheck.estimation.estimate import estimate
from divcheck.estimation.result import Estimate
from divcheck.generators.models.network import Floats, Network, Shape, norms
from divcheck.generators.models.optimiser import Optimiser
from divcheck.generators.models.training import TrainingTask

Indices = NDArray[np.integer[Any]]

_LARGEST_POOL = 10_000
_RTOL = 0.02  # Far below the sampling noise of a batch.


class ExactCritic:
    """The gradient of the W1-proximal divergence on batches, from the exact transport plan.

    A batch is one point from each of a fixed set of radius strata, weighted by their masses. The
    strata are thin in the tail, so every step sees it.
    """

    def __init__(self, task: TrainingTask) -> None:
        settings, self._rng = task.settings, task.rng
        self._divergence = W1Proximal(settings.alpha, settings.L)
        self._data = task.data[self.order(task.data)]
        self.pool = min(len(task.data), _LARGEST_POOL)
        count = min(settings.batch, self.pool // 2)
        even = min(4 * count / self.pool, 1)  # Leaves a few points in the outermost stratum.
        levels = np.linspace(0, 1, count + 1)
        self._edges = even * levels + (1 - even) * levels**2
        self._masses = np.diff(self._edges)

    @staticmethod
    def order(points: Floats) -> Indices:
        """From the farthest point to the nearest."""
        return np.argsort(-norms(points), kind="stable")

    def ranks(self, n: int) -> Indices:
        """A batch, as positions among n ordered points."""
        levels = self._edges[:-1] + self._masses * self._rng.random(len(self._masses))
        return np.minimum(levels * n, n - 1).astype(np.intp)

    def slopes(self, batch: Floats, twin: Floats) -> Floats:
        """The gradient of D(batch || data) - D(batch || twin) per unit of mass and of L.

        On batches the first term alone pulls the tail in. `twin` is a second batch of the same
        model, so the second term has the same bias and cancels it when the model is right.

        The same difference between the radii is added. It has the same zero, and it keeps sight
        of the tail in dimensions where a batch's nearest neighbours differ mostly in direction.
        """
        if not (np.isfinite(norms(batch)).all() and np.isfinite(norms(twin)).all()):
            raise FloatingPointError
        data = self._data[self.ranks(len(self._data))]
        gradient = self._debiased(batch, data, twin)
        if batch.shape[1] > 1:
            lengths = [norms(points)[:, None] for points in (batch, data, twin)]
            gradient += self._debiased(*lengths) * batch / np.maximum(lengths[0], 1e-20)
        return (gradient / (self._divergence.c * self._masses[:, None])).astype(np.float32)

    def _debiased(self, batch: Floats, data: Floats, twin: Floats) -> Floats:
        return self._gradient(batch, data) - self._gradient(batch, twin)

    def _gradient(self, batch: Floats, other: Floats) -> Floats:
        try:
            solved = estimate(self._divergence, batch, other, self._masses, self._masses, _RTOL)
        except ConvergenceError as error:  # Its plan is feasible, and one step is a small one.
            solved = cast(Estimate, error.result)
        return solved.gradient


class NetworkCritic:
    """An unconstrained network g that ascends E_P g - E_Q f*(g), the dual of D_alpha(P || Q)."""

    def __init__(self, task: TrainingTask) -> None:
        if task.settings.alpha < 1:
            raise ValueError(
                f"alpha must be at least 1 without a proximal, got {task.settings.alpha}."
            )
        self._task = task
        self.network = Network.initial(self.shape(task.prior.d, task.settings.width), task.rng)
        self._optimiser = Optimiser(self.network, momentum=0.5)

    @staticmethod
    def shape(d: int, width: int) -> Shape:
        return Shape(d, width, 1)

    def update(self, generated: Floats, rate: float) -> None:
        dual_loss(self.network, generated, self._task.data_batch(), self._task.settings.alpha)
        self._optimiser.step(rate)


def dual_loss(network: Network, generated: Floats, data: Floats, alpha: float) -> float:
    """E_Q f*(g) - E_P g. Its derivative is added to the network's gradient."""
    done = network.forward(np.concatenate([generated, data]))
    on_generated, on_data = np.split(done.outputs, [len(generated)])
    if alpha == 1:
        ratios = np.exp(on_data)
    else:
        ratios = np.maximum(1 + (alpha - 1) * on_data, 0) ** (1 / (alpha - 1))
    pushes = np.full_like(on_generated, -1 / len(generated))
    network.backward(done, np.concatenate([pushes, ratios / len(data)]))
    return float(np.mean(ratios**alpha - 1) / alpha - np.mean(on_generated))


def critic_slopes(network: Network, points: Floats) -> Floats:
    """The gradient of a network critic at each point."""
    done = network.forward(points)
    return network.input_gradient(done, np.ones_like(done.outputs))
