"""The two optimisers that the paper's authors use. Each returns the direction of a step."""

import numpy as np

from divcheck.generators.models.network import Floats


def _checked_square(gradient: Floats) -> Floats:
    square = gradient * gradient
    if not np.isfinite(square.sum()):
        raise FloatingPointError
    return square


class Adam:
    def __init__(self, weights: Floats, count: int = 0) -> None:
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)
        self.count = count

    def direction(self, gradient: Floats) -> Floats:
        self.count += 1
        self._square += 0.001 * (_checked_square(gradient) - self._square)
        self._mean += 0.1 * (gradient - self._mean)
        sizes: Floats = np.sqrt(self._square / (1 - 0.999**self.count))
        return self._mean / (1 - 0.9**self.count) / (sizes + 1e-8)


class RmsProp:
    def __init__(self, weights: Floats) -> None:
        self._square = np.ones_like(weights)

    def direction(self, gradient: Floats) -> Floats:
        # The floor goes inside the average, which would otherwise decay into slow subnormals.
        self._square += 0.1 * (_checked_square(gradient) + 1e-10 - self._square)
        return gradient / np.sqrt(self._square)
