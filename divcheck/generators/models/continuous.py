"""cnf and ot-flow: an ODE carries the data to a Gaussian, trained by maximum likelihood.

ot-flow adds lam times the kinetic energy, the Benamou-Brenier form of the W2 proximal
(Chen et al., eq. 13). The gradient is that of the discrete Runge-Kutta scheme.
"""

import numpy as np

from divcheck.generators.models.network import Floats, Network, Pass, Shape, blocks, with_column
from divcheck.generators.models.optimiser import Optimiser
from divcheck.generators.models.training import Training, TrainingTask

_TIME_STEPS = 4
# The classical scheme: each stage's offset along the stage before it, and its weight.
STAGES = ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6))


def velocity_shape(d: int, width: int) -> Shape:
    return Shape(d + 1, width, d)


def integrate(network: Network, points: Floats, forward: bool) -> tuple[Floats, list[Pass]]:
    """Carry points from time 0 to 1, or back. Also returns every stage."""
    start, h = (0, 1 / _TIME_STEPS) if forward else (1, -1 / _TIME_STEPS)
    stages = []
    for step in range(_TIME_STEPS):
        origin, velocity = points, np.zeros_like(points)
        for offset, weight in STAGES:
            time = start + (step + offset) * h
            stages.append(network.forward(with_column(origin + offset * h * velocity, time)))
            velocity = stages[-1].outputs
            points = points + weight * h * velocity
    return points, stages


def flow_loss(network: Network, batch: Floats, lam: float) -> float:
    """Mean of -ln density + lam * integral of |v|^2, less d/2 ln 2 pi. Adds its gradient."""
    end, stages = integrate(network, batch, forward=True)
    h, n = 1 / _TIME_STEPS, len(batch)
    loss = float(np.vdot(end, end)) / (2 * n)
    adjoint: Floats = end / n
    for _ in range(_TIME_STEPS):
        after, from_next = adjoint, np.zeros_like(adjoint)
        for offset, weight in reversed(STAGES):
            done, share = stages.pop(), weight * h / n
            velocity = done.outputs
            loss += share * float(lam * np.vdot(velocity, velocity) - network.trace(done).sum())
            cotangent = weight * h * after + from_next + 2 * lam * share * velocity
            in_position = network.backward(done, cotangent, trace_weight=-share)[:, :-1]
            adjoint, from_next = adjoint + in_position, offset * h * in_position
    return loss


def train_flow(task: TrainingTask, *, proximal: bool) -> Training:
    network = Network.initial(velocity_shape(task.prior.d, task.settings.width), task.rng)
    optimiser = Optimiser(network)
    for rate in task.settings.rates():
        flow_loss(network, task.data_batch(), task.settings.lam if proximal else 0.0)
        optimiser.step(rate)
        yield [network.weights]


def flow_back(network: Network, latent: Floats) -> Floats:
    return np.concatenate([integrate(network, block, forward=False)[0] for block in blocks(latent)])
