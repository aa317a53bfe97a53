"""gan and w1-gan: a map z + field(z) of the prior descends a critic."""

from collections.abc import Callable

import numpy as np

from divcheck.generators.models.critics import ExactCritic, NetworkCritic, critic_slopes
from divcheck.generators.models.network import Field, Floats, Network, blocks
from divcheck.generators.models.optimiser import Optimiser
from divcheck.generators.models.training import Training, TrainingTask

_POOL_LIFE = 25  # Steps between fresh pools of latent points.
_CRITIC_STEPS = 5


def generate(network: Network, latent: Floats) -> Floats:
    return np.concatenate([block + Field(network, block).vectors for block in blocks(latent)])


def train_w1_gan(
    task: TrainingTask, kind: Callable[[TrainingTask], ExactCritic] = ExactCritic
) -> Training:
    _, prior, settings, rng = task
    network = Network.initial(Field.shape(prior.d, settings.width), rng)
    optimiser, critic = Optimiser(network), kind(task)

    def ordered_pool() -> Floats:
        latent = prior.sample(critic.pool, rng)
        return latent[critic.order(generate(network, latent))]

    for step, rate in enumerate(settings.rates()):
        if step % _POOL_LIFE == 0:
            pools = ordered_pool(), ordered_pool()
        latent, twin = (pool[critic.ranks(len(pool))] for pool in pools)
        field = Field(network, latent)
        field.backward(critic.slopes(latent + field.vectors, generate(network, twin)))
        optimiser.step(rate)
        yield [network.weights]


def train_gan(task: TrainingTask) -> Training:
    _, prior, settings, rng = task
    network = Network.initial(Field.shape(prior.d, settings.width), rng)
    optimiser, critic = Optimiser(network, momentum=0.5), NetworkCritic(task)
    for rate in settings.rates():
        for _ in range(_CRITIC_STEPS):
            critic.update(generate(network, prior.sample(settings.batch, rng)), rate)
        latent = prior.sample(settings.batch, rng)
        field = Field(network, latent)
        field.backward(critic_slopes(critic.network, latent + field.vectors))
        optimiser.step(rate)
        yield [network.weights]
