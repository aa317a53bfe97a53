"""ve-sgm: a score model of the variance-exploding SDE (Song et al.), by denoising.

The score at noise level s is (denoised - x) / s^2. The network's input and output are scaled to
be of order 1 at every level.
"""

from itertools import pairwise

import numpy as np

from divcheck.generators.models.continuous import velocity_shape
from divcheck.generators.models.network import Floats, Network, Pass, blocks, with_column
from divcheck.generators.models.optimiser import Optimiser
from divcheck.generators.models.training import Training, TrainingTask

LEAST_NOISE = 0.01
_LEVELS = 60


def denoise(network: Network, noisy: Floats, noise: Floats) -> tuple[Floats, Pass]:
    """The expected clean points, given a column of noise levels."""
    shrink = 1 / np.sqrt(1 + noise * noise)
    done = network.forward(with_column(shrink * noisy, np.log(noise[:, 0]) / 2))
    return shrink * (shrink * noisy + noise * done.outputs), done


def denoising_loss(network: Network, clean: Floats, noise: Floats, normal: Floats) -> float:
    """Half the mean squared error, in the units of the network's output. Adds its gradient."""
    denoised, done = denoise(network, clean + noise * normal, noise)
    errors = (denoised - clean) * np.sqrt(1 + noise * noise) / noise
    network.backward(done, errors / len(clean))
    return float(np.vdot(errors, errors)) / (2 * len(clean))


def train_diffusion(task: TrainingTask) -> Training:
    _, prior, settings, rng = task
    network = Network.initial(velocity_shape(prior.d, settings.width), rng)
    optimiser = Optimiser(network)
    for rate in settings.rates():
        levels = rng.random((settings.batch, 1), np.float32)
        noise = LEAST_NOISE * (prior.scale / LEAST_NOISE) ** levels
        normal = rng.standard_normal((settings.batch, prior.d), np.float32)
        denoising_loss(network, task.data_batch(), noise, normal)
        optimiser.step(rate)
        yield [network.weights]


def reverse_sde(network: Network, latent: Floats, top: float, rng: np.random.Generator) -> Floats:
    """Integrate from noise level `top` down, by a second-order exponential multistep scheme."""
    levels = np.geomspace(top, LEAST_NOISE, _LEVELS).tolist()

    def descend(points: Floats) -> Floats:
        last = None
        for high, low in pairwise(levels):
            denoised = denoise(network, points, np.full((1, 1), high, np.float32))[0]
            target = denoised if last is None else 1.5 * denoised - 0.5 * last
            fresh = 1 - (low / high) ** 2
            normal = rng.standard_normal(points.shape, np.float32)
            points, last = points + fresh * (target - points) + low * fresh**0.5 * normal, denoised
        return points

    return np.concatenate([descend(block) for block in blocks(latent)])
