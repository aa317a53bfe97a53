"""The one network that all seven models share, with its backward pass."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# Training runs in float32 for speed. The gradient checks run the same code in float64.
Floats = NDArray[np.floating[Any]]

_BEND = 0.02  # The activation is (z + sqrt(z^2 + _BEND)) / 2: a smooth ReLU.


class Layer(NamedTuple):
    """A hidden layer's outputs, and what its first two derivatives are made of."""

    value: Floats
    root: Floats

    @classmethod
    def activate(cls, z: Floats) -> Self:
        root = z * z
        root += _BEND
        np.sqrt(root, out=root)
        z += root
        z *= 0.5
        return cls(z, root)

    @property
    def slope(self) -> Floats:
        return self.value / self.root

    @property
    def curvature(self) -> Floats:
        return _BEND / 2 / (self.root * self.root * self.root)


class Pass(NamedTuple):
    """One forward pass, kept for the backward pass."""

    inputs: Floats
    first: Layer
    second: Layer
    outputs: Floats


class Shape(NamedTuple):
    inputs: int
    width: int
    outputs: int

    @property
    def size(self) -> int:
        return (self.inputs + self.width + 2) * self.width + (self.width + 1) * self.outputs

    def layers(self, flat: Floats) -> list[Floats]:
        """Views of a flat vector as three matrices, each with its bias as the last row."""
        ends = np.cumsum([self.inputs + 1, self.width + 1]) * self.width
        columns = self.width, self.width, self.outputs
        return [part.reshape(-1, n) for part, n in zip(np.split(flat, ends), columns, strict=True)]

    def split(self, flat: Floats) -> list[Floats]:
        return [part for layer in self.layers(flat) for part in (layer[:-1], layer[-1])]


class Network:
    """A perceptron with two hidden layers. It is asymptotically linear along every ray.

    `backward` adds to `gradient`, so that a network used several times in one loss collects all
    its terms.
    """

    def __init__(self, shape: Shape, weights: Floats) -> None:
        self.shape, self.weights, self.gradient = shape, weights, np.zeros_like(weights)
        self._parts, self._sums = shape.split(weights), shape.split(self.gradient)

    @classmethod
    def initial(cls, shape: Shape, rng: np.random.Generator) -> Self:
        """Random hidden layers under a zero output layer, so that every map starts at rest."""
        network = cls(shape, np.zeros(shape.size, np.float32))
        w1, b1, w2 = network._parts[:3]
        for part, fan_in in ((w1, shape.inputs), (b1, 2), (w2, shape.width)):
            part[...] = rng.normal(0, np.sqrt(2 / fan_in), part.shape)
        return network

    def forward(self, inputs: Floats) -> Pass:
        w1, b1, w2, b2, w3, b3 = self._parts
        first = Layer.activate(_affine(inputs, w1, b1))
        second = Layer.activate(_affine(first.value, w2, b2))
        return Pass(inputs, first, second, _affine(second.value, w3, b3))

    def trace(self, done: Pass) -> Floats:
        """The exact sum over k of d output_k / d input_k, for the price of one more layer."""
        w1, _, w2, _, w3, _ = self._parts
        loops = w2 * (w3 @ w1[: w3.shape[1]]).T
        trace: Floats = np.einsum("ij,ij->i", done.first.slope @ loops, done.second.slope)
        return trace

    def input_gradient(self, done: Pass, cotangent: Floats) -> Floats:
        """The derivative of sum(cotangent * outputs) in the inputs. `gradient` is left alone."""
        w1, _, w2, _, w3, _ = self._parts
        second: Floats = np.dot(cotangent, w3.T) * done.second.slope
        return second @ w2.T * done.first.slope @ w1.T

    def backward(self, done: Pass, cotangent: Floats, trace_weight: float = 0) -> Floats:
        """Differentiate sum(cotangent * outputs) + trace_weight * sum(trace).

        The derivative in the weights is added to `gradient`; that in the inputs is returned.
        """
        w1, _, w2, _, w3, _ = self._parts
        slopes = done.first.slope, done.second.slope
        bends = self._backward_trace(done, slopes, trace_weight) if trace_weight else (0, 0)
        second = np.dot(cotangent, w3.T) * slopes[1] + bends[1]
        first: Floats = second @ w2.T * slopes[0] + bends[0]
        layers = (done.inputs, first), (done.first.value, second), (done.second.value, cotangent)
        ones = np.ones(len(cotangent), cotangent.dtype)
        for at, (below, above) in enumerate(layers):
            self._sums[2 * at] += below.T @ above
            self._sums[2 * at + 1] += ones @ above
        return first @ w1.T

    def _backward_trace(
        self, done: Pass, slopes: tuple[Floats, Floats], weight: float
    ) -> tuple[Floats, Floats]:
        """Add the trace's direct terms to `gradient`; return its derivatives in both layers."""
        w1, _, w2, _, w3, _ = self._parts
        d = w3.shape[1]
        around = (w3 @ w1[:d]).T
        pairs = weight * (slopes[0].T @ slopes[1])
        self._sums[0][:d] += ((pairs * w2) @ w3).T
        self._sums[2] += pairs * around
        self._sums[4] += (w1[:d] @ (pairs * w2)).T
        loops = weight * w2 * around
        return (
            slopes[1] @ loops.T * done.first.curvature,
            slopes[0] @ loops * done.second.curvature,
        )


def _affine(inputs: Floats, matrix: Floats, bias: Floats) -> Floats:
    outputs: Floats = np.dot(inputs, matrix)  # Unlike @, fast for a single column too.
    outputs += bias
    return outputs


def norms(points: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", points, points))
    return lengths


def with_column(points: Floats, column: Floats | float) -> Floats:
    joined = np.empty((len(points), points.shape[1] + 1), points.dtype)
    joined[:, :-1], joined[:, -1] = points, column
    return joined


class Field:
    """A vector field: the network sees a point and its radius, and adds a push along the ray.

    A tail is a property of the radius, which a small plain network cannot form in ten dimensions.
    """

    def __init__(self, network: Network, points: Floats) -> None:
        radii = norms(points)
        self._network = network
        self._rays = points / np.sqrt(radii * radii + _BEND)[:, None]
        self._done = network.forward(with_column(points, radii))
        self.vectors: Floats = self._done.outputs[:, :-1] + self._done.outputs[:, -1:] * self._rays

    @staticmethod
    def shape(d: int, width: int) -> Shape:
        return Shape(d + 1, width, d + 1)

    def backward(self, cotangent: Floats) -> None:
        """Add the derivative of sum(cotangent * vectors) to the network's gradient."""
        along = np.einsum("ij,ij->i", cotangent, self._rays)
        self._network.backward(self._done, with_column(cotangent, along))


def blocks(points: Floats) -> list[Floats]:
    """Pieces whose hidden layers stay in the processor's cache."""
    return [points[start : start + 512] for start in range(0, len(points), 512)]
