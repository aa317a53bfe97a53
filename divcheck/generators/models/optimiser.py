"""Adam in the principal axes of each layer's gradients (SOAP, by Vyas et al.).

A step's cost is in the critic, not in the network, so a better direction is nearly free.
"""

import numpy as np

from divcheck.generators.models.network import Floats, Network

_MEMORY = 0.99
_AXES_LIFE = 20  # Steps between updates of the axes.


class Optimiser:
    """Consumes and clears a network's gradient."""

    def __init__(self, network: Network, momentum: float = 0.9) -> None:
        self._network, self._momentum, self._count = network, momentum, 0
        weights, gradients = map(network.shape.layers, (network.weights, network.gradient))
        self._layers = list(map(_Layer, weights, gradients))

    def step(self, rate: float) -> None:
        """Raises FloatingPointError if the gradient has overflowed."""
        gradient = self._network.gradient
        if not np.isfinite(gradient @ gradient):
            raise FloatingPointError
        turn = self._count < 3 or self._count % _AXES_LIFE == 0
        self._count += 1
        rate *= (1 - _MEMORY**self._count) ** 0.5 / (1 - self._momentum**self._count)
        for layer in self._layers:
            layer.step(rate, self._momentum, turn)
        gradient[:] = 0


class _Layer:
    def __init__(self, weights: Floats, gradient: Floats) -> None:
        self._weights, self._gradient = weights, gradient
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)
        self._moments = [np.zeros((n, n), weights.dtype) for n in weights.shape]
        self._axes = [np.eye(n, dtype=weights.dtype) for n in weights.shape]

    def step(self, rate: float, momentum: float, turn: bool) -> None:
        gradient = self._gradient
        for moment, side in zip(self._moments, (gradient, gradient.T), strict=True):
            moment += (1 - _MEMORY) * (np.dot(side, side.T) - moment)
        if turn:
            self._turn()
        left, right = self._axes
        turned = left.T @ gradient @ right
        self._mean += (1 - momentum) * (turned - self._mean)
        self._square += (1 - _MEMORY) * (turned * turned - self._square)
        sizes = np.sqrt(self._square)
        # The floor keeps rounding noise, in directions without a gradient, from taking full steps.
        sizes += 1e-4 * sizes.max() + 1e-20
        self._weights -= rate * (left @ (self._mean / sizes) @ right.T)

    def _turn(self) -> None:
        axes = [np.linalg.eigh(moment)[1] for moment in self._moments]
        left, right = (old.T @ new for old, new in zip(self._axes, axes, strict=True))
        self._mean = left.T @ self._mean @ right
        self._square = (left * left).T @ self._square @ (right * right)
        self._axes = axes
