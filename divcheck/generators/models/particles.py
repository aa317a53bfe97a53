"""gpa and w1-gpa: particles descend a critic (Gu et al.'s generative particle algorithm).

The network behind each move is kept. New points replay the moves, so they follow the particles'
law without being the particles.
"""

from collections.abc import Callable, Iterator

import numpy as np

from divcheck.generators.models.critics import ExactCritic, NetworkCritic, critic_slopes
from divcheck.generators.models.network import Field, Floats, Network, blocks, norms
from divcheck.generators.models.optimiser import Optimiser
from divcheck.generators.models.training import Training, TrainingOptions, TrainingTask

Slopes = Callable[[Network, Floats], Floats]

_SLOWDOWN = 30  # The first time step over the last.
_PARTICLES = 10_000


def bounded_slopes(network: Network, points: Floats) -> Floats:
    """A field of length at most 1, like the gradient of a Lipschitz critic."""
    vectors = Field(network, points).vectors
    return vectors / np.maximum(norms(vectors), 1)[:, None]


def replay(
    slopes: Slopes, networks: list[Network], points: Floats, settings: TrainingOptions
) -> Floats:
    for network, (dt, _) in zip(networks, schedule(settings), strict=True):
        points = _move(slopes, network, points, dt)
    return points


def schedule(settings: TrainingOptions) -> Iterator[tuple[float, int]]:
    """Each move's time step, and the number of updates before it."""
    moves = min(settings.moves, settings.steps)
    for move in range(moves):
        updates = (move + 1) * settings.steps // moves - move * settings.steps // moves
        yield settings.dt / _SLOWDOWN ** (move / moves), updates


def train_w1_gpa(task: TrainingTask) -> Training:
    """Regress the field on the exact plan's velocities. Following the plan itself copies data."""
    _, prior, settings, rng = task
    network = Network.initial(Field.shape(prior.d, settings.width), rng)
    optimiser, critic, rates = Optimiser(network), ExactCritic(task), settings.rates()
    particles = prior.sample(2 * _PARTICLES, rng)
    kept: list[Floats] = []
    for dt, updates in schedule(settings):
        halves = np.split(rng.permutation(particles)[: 2 * critic.pool], 2)
        pools = [half[critic.order(half)] for half in halves]
        for update in range(updates):
            batch, twin = (pool[critic.ranks(len(pool))] for pool in pools)
            field = Field(network, batch)
            field.backward(field.vectors - critic.slopes(batch, twin))
            optimiser.step(next(rates))
            if update == updates - 1:
                kept.append(network.weights.copy())
                particles = _move(bounded_slopes, network, particles, dt)
            yield kept


def train_gpa(task: TrainingTask) -> Training:
    _, prior, settings, rng = task
    critic, rates = NetworkCritic(task), settings.rates()
    particles = prior.sample(_PARTICLES, rng)
    kept: list[Floats] = []
    for dt, updates in schedule(settings):
        for update in range(updates):
            critic.update(particles[rng.integers(_PARTICLES, size=settings.batch)], next(rates))
            if update == updates - 1:
                kept.append(critic.network.weights.copy())
                particles = _move(critic_slopes, critic.network, particles, dt)
            yield kept


def _move(slopes: Slopes, network: Network, points: Floats, dt: float) -> Floats:
    return np.concatenate([block - dt * slopes(network, block) for block in blocks(points)])
