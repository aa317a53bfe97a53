"""The GAN and the generative particle algorithm, against a network critic (eq. 7).

With the proximal the critic is L-Lipschitz: by a gradient penalty in the GAN, and by the norms of
its layers in the particle algorithm. Without it, that one line is skipped. Both members of a pair
draw the same random numbers.
"""

from itertools import pairwise

import numpy as np

from divcheck.generators.models.network import Floats
from divcheck.generators.models.particles import schedule
from divcheck.generators.models.training import Training, TrainingOptions, TrainingTask
from divcheck.generators.paper.descent import Adam, RmsProp
from divcheck.solvers import perceptron
from divcheck.solvers.perceptron import Sizes

_CRITIC_STEPS = 5
_PENALTY = 10
_PARTICLES = 10_000


def gan_sizes(inputs: int, width: int, outputs: int) -> Sizes:
    return np.array([inputs, width, -(-width // 2), -(-width // 4), outputs], np.int64)


def gpa_sizes(d: int, width: int) -> Sizes:
    return np.array([d, width, width, width, 1], np.int64)


def weight_count(sizes: Sizes) -> int:
    return int((sizes[:-1] + 1) @ sizes[1:])


def _initial(sizes: Sizes, rng: np.random.Generator) -> Floats:
    layers = [
        np.r_[rng.normal(0, np.sqrt(2 / inputs), inputs * outputs), np.zeros(outputs)]
        for inputs, outputs in pairwise(sizes)
    ]
    return np.concatenate(layers).astype(np.float32)


def _require_order(settings: TrainingOptions) -> None:
    if settings.alpha < 1:
        raise ValueError(f"alpha must be at least 1 for a network critic, got {settings.alpha}.")


class Gan:
    """`weights` are the generator's. A step is five updates of the critic and one of them."""

    def __init__(self, task: TrainingTask, *, proximal: bool) -> None:
        _require_order(task.settings)
        self._task, self._proximal = task, proximal
        d, width = task.prior.d, task.settings.width
        self._sizes, self.critic_sizes = gan_sizes(d, width, d), gan_sizes(d, width, 1)
        self.weights = _initial(self._sizes, task.rng)
        self.critic = _initial(self.critic_sizes, task.rng)
        self._descent, self._ascent = RmsProp(self.weights), RmsProp(self.critic)

    def step(self) -> None:
        _, prior, settings, rng = self._task
        critic = self.critic, self.critic_sizes
        for _ in range(_CRITIC_STEPS):
            x = perceptron.outputs(self.weights, self._sizes, prior.sample(settings.batch, rng))
            y, shares = self._task.data_batch(), rng.random((len(x), 1), np.float32)
            gradient = perceptron.dual(*critic, x, y, settings.alpha)[1]
            if self._proximal:
                between = x + shares * (y - x)
                gradient -= _PENALTY * perceptron.steepness(*critic, between, settings.L)[1]
            self.critic += settings.rate * self._ascent.direction(gradient)
        latent = prior.sample(settings.batch, rng)
        slopes = perceptron.slopes(*critic, perceptron.outputs(self.weights, self._sizes, latent))
        gradient = perceptron.pull_back(self.weights, self._sizes, latent, slopes / len(latent))
        self.weights -= settings.rate * self._descent.direction(gradient)


def train_gan(task: TrainingTask, *, proximal: bool) -> Training:
    gan = Gan(task, proximal=proximal)
    for _ in range(task.settings.steps):
        gan.step()
        yield [gan.weights]


def generate(weights: Floats, latent: Floats, settings: TrainingOptions) -> Floats:
    d = latent.shape[1]
    return perceptron.outputs(weights, gan_sizes(d, settings.width, d), latent)


class Gpa:
    """A move is a few updates of the critic, and then x <- x - dt grad critic(x)."""

    def __init__(self, task: TrainingTask, *, proximal: bool) -> None:
        _require_order(task.settings)
        self._task, self._proximal = task, proximal
        self.critic_sizes = gpa_sizes(task.prior.d, task.settings.width)
        self.critic = _initial(self.critic_sizes, task.rng)
        self.particles = task.prior.sample(min(task.settings.batch, _PARTICLES), task.rng)
        self._bound()

    def move(self, updates: int) -> None:
        data, _, settings, _ = self._task
        critic = self.critic, self.critic_sizes
        ascent = Adam(self.critic, count=1)  # The authors restart it so before every move.
        for _ in range(updates):
            y = data if len(data) <= settings.batch else self._task.data_batch()
            gradient = perceptron.dual(*critic, self.particles, y, settings.alpha)[1]
            self.critic += settings.rate * ascent.direction(gradient)
            self._bound()
        self.particles -= settings.dt * perceptron.slopes(*critic, self.particles)

    def _bound(self) -> None:
        """The product of the layers' Frobenius norms bounds the Lipschitz constant."""
        if self._proximal:
            depth = len(self.critic_sizes) - 1
            for at in range(depth):
                matrix = perceptron.layer(self.critic, self.critic_sizes, at)[0]
                matrix *= self._task.settings.L ** (1 / depth) / float(np.linalg.norm(matrix))


def train_gpa(task: TrainingTask, *, proximal: bool) -> Training:
    gpa, kept = Gpa(task, proximal=proximal), []
    for _, updates in schedule(task.settings):
        gpa.move(updates)
        kept.append(gpa.critic.copy())
        yield from [kept] * updates


def replay(critics: Floats, points: Floats, settings: TrainingOptions) -> Floats:
    sizes = gpa_sizes(points.shape[1], settings.width)
    for critic in critics:
        points = points - settings.dt * perceptron.slopes(critic, sizes, points)
    return points
