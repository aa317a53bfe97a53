"""OT flow and CNF: the velocity -grad Phi carries the data to a Gaussian by time 10.

The loss is the negative log-likelihood. OT flow adds lam times the integral of
|v|^2 + 10 |dPhi/dt - |v|^2 / 2|: the kinetic energy of eq. 13, and the residual of the
Hamilton-Jacobi-Bellman equation that its minimiser solves.
"""

from collections.abc import Iterator

import numpy as np

from divcheck.generators.models.continuous import STAGES
from divcheck.generators.models.network import Floats, blocks, with_column
from divcheck.generators.models.training import Training, TrainingOptions, TrainingTask
from divcheck.generators.paper import potential
from divcheck.generators.paper.descent import Adam
from divcheck.generators.paper.potential import Evaluation, Parts

DURATION = 10.0
_HJB = 10
_HALF_LIFE = 100  # Of the learning rate, in steps.


def _stages(
    parts: Parts, points: Floats, start: float, h: float, time_steps: int
) -> Iterator[Evaluation]:
    """Advance `points` in place by the classical Runge-Kutta scheme."""
    for step in range(time_steps):
        origin, velocity = points.copy(), np.zeros_like(points)
        for offset, weight in STAGES:
            time = start + (step + offset) * h
            stage = Evaluation(parts, with_column(origin + offset * h * velocity, time))
            velocity = -stage.gradient[:, :-1]
            points += weight * h * velocity
            yield stage


def total_loss(parts: Parts, batch: Floats, lam: float, time_steps: int, into: Parts) -> float:
    """The loss summed over the batch, less d/2 ln 2 pi a point. Adds its gradient to `into`."""
    h, adjoint = DURATION / time_steps, batch.copy()
    stages = list(_stages(parts, adjoint, 0, h, time_steps))
    loss = float(np.vdot(adjoint, adjoint)) / 2
    for _ in range(time_steps):
        after, from_next = adjoint, np.zeros_like(adjoint)
        for offset, weight in reversed(STAGES):
            stage, share = stages.pop(), weight * h
            slope = stage.gradient[:, :-1]
            squares = np.einsum("ij,ij->i", slope, slope)
            residual = stage.gradient[:, -1] - squares / 2
            in_time = lam * share * _HJB * np.sign(residual)
            in_space = (2 * lam * share - in_time)[:, None] * slope - share * after - from_next
            laplacian, in_s = stage.backward(with_column(in_space, in_time), share, into)
            loss += share * (laplacian + lam * float(np.sum(squares + _HJB * np.abs(residual))))
            adjoint, from_next = adjoint + in_s[:, :-1], offset * h * in_s[:, :-1]
    return loss


class PotentialFlow:
    def __init__(self, task: TrainingTask, *, proximal: bool) -> None:
        self._task, self._lam = task, task.settings.lam if proximal else 0.0
        self.weights = potential.initial(task.prior.d, task.settings.width, task.rng)
        self._descent = Adam(self.weights)

    def step(self) -> None:
        data, prior, settings, _ = self._task
        gradient = np.zeros_like(self.weights)
        parts, into = (
            potential.split(w, prior.d, settings.width) for w in (self.weights, gradient)
        )
        batch = data if len(data) <= settings.batch else self._task.data_batch()
        for block in blocks(batch):
            total_loss(parts, block, self._lam, settings.time_steps, into)
        rate = settings.rate / 2.0 ** min(self._descent.count // _HALF_LIFE, 100)
        self.weights -= rate * self._descent.direction(gradient / len(batch))


def train_flow(task: TrainingTask, *, proximal: bool) -> Training:
    flow = PotentialFlow(task, proximal=proximal)
    for _ in range(task.settings.steps):
        flow.step()
        yield [flow.weights]


def generate(weights: Floats, latent: Floats, settings: TrainingOptions) -> Floats:
    parts, points = potential.split(weights, latent.shape[1], settings.width), latent.copy()
    h = -DURATION / settings.time_steps
    for block in blocks(points):
        for _ in _stages(parts, block, DURATION, h, settings.time_steps):
            pass
    return points
