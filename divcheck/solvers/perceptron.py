"""A ReLU perceptron and its derivatives, for the network critics of Chen et al.

`sizes` lists the layers' widths, from the input to the output. `weights` is flat: each layer's
(outputs, inputs) matrix is followed by its bias. Points are rows outside this file and columns
inside it, where they come in blocks that stay in the processor's cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from divcheck.solvers.compiling import cached

Floats = NDArray[np.floating[Any]]
Sizes = NDArray[np.int64]

_BLOCK = 256

_kernel = cached(nogil=True, fastmath={"reassoc", "contract"})


@_kernel
def layer(weights: Floats, sizes: Sizes, at: int) -> tuple[Floats, Floats]:
    """Views of one layer's matrix and bias."""
    start = 0
    for before in range(at):
        start += (sizes[before] + 1) * sizes[before + 1]
    end = start + sizes[at] * sizes[at + 1]
    return weights[start:end].reshape(sizes[at + 1], sizes[at]), weights[end : end + sizes[at + 1]]


@_kernel
def _block(points: Floats, start: int) -> Floats:
    return np.ascontiguousarray(points[start : start + _BLOCK].T)


@_kernel
def _forward(weights: Floats, sizes: Sizes, inputs: Floats) -> list[Floats]:
    values = [inputs]
    for at in range(len(sizes) - 1):
        matrix, bias = layer(weights, sizes, at)
        z = np.dot(matrix, values[at])
        floor = np.float32(0 if at < len(sizes) - 2 else -np.inf)
        for i in range(len(z)):
            row, shift = z[i], bias[i]
            for j in range(len(row)):
                value = row[j] + shift
                row[j] = floor if value < floor else value  # NaN passes, so that it is noticed.
        values.append(z)
    return values


@_kernel
def _where_active(z: Floats, value: Floats) -> Floats:
    flat, active = z.reshape(-1), value.reshape(-1)
    for i in range(len(flat)):
        flat[i] = flat[i] if active[i] > 0 else np.float32(0)
    return z


@_kernel
def _backward(
    weights: Floats, sizes: Sizes, values: list[Floats], cotangent: Floats
) -> list[Floats]:
    """The derivative of sum(cotangent * outputs) in each layer's sums, first layer first."""
    deltas = [cotangent]
    for at in range(len(sizes) - 2, 0, -1):
        below = np.dot(layer(weights, sizes, at)[0].T, deltas[0])
        deltas.insert(0, _where_active(below, values[at]))
    return deltas


@_kernel
def _collect(gradient: Floats, sizes: Sizes, values: list[Floats], deltas: list[Floats]) -> None:
    for at in range(len(deltas)):
        matrix, bias = layer(gradient, sizes, at)
        matrix += np.dot(deltas[at], values[at].T)
        for i in range(len(bias)):
            row, total = deltas[at][i], np.float32(0)
            for j in range(len(row)):
                total += row[j]
            bias[i] += total


@_kernel
def outputs(weights: Floats, sizes: Sizes, points: Floats) -> Floats:
    found = np.empty((len(points), sizes[-1]), points.dtype)
    for start in range(0, len(points), _BLOCK):
        found[start : start + _BLOCK] = _forward(weights, sizes, _block(points, start))[-1].T
    return found


@_kernel
def slopes(weights: Floats, sizes: Sizes, points: Floats) -> Floats:
    """The gradient of a network with one output, at each point."""
    found = np.empty_like(points)
    for start in range(0, len(points), _BLOCK):
        values = _forward(weights, sizes, _block(points, start))
        deltas = _backward(weights, sizes, values, np.ones_like(values[-1]))
        found[start : start + _BLOCK] = np.dot(deltas[0].T, layer(weights, sizes, 0)[0])
    return found


@_kernel
def pull_back(weights: Floats, sizes: Sizes, points: Floats, cotangent: Floats) -> Floats:
    """The derivative of sum(cotangent * outputs) in the weights."""
    gradient = np.zeros_like(weights)
    for start in range(0, len(points), _BLOCK):
        values = _forward(weights, sizes, _block(points, start))
        deltas = _backward(weights, sizes, values, _block(cotangent, start))
        _collect(gradient, sizes, values, deltas)
    return gradient


@_kernel
def _conjugate(g: float, alpha: float) -> tuple[float, float]:
    """Chen et al.'s f*(g), eq. 4, and its derivative."""
    if alpha == 1:
        return np.exp(g - 1), np.exp(g - 1)
    base = (alpha - 1) * (0.0 if g < 0 else g)
    ratio = base if alpha == 2 else base ** (1 / (alpha - 1))
    return (base * ratio + 1 / (alpha - 1)) / alpha, ratio


@_kernel
def dual(weights: Floats, sizes: Sizes, x: Floats, y: Floats, alpha: float) -> tuple[float, Floats]:
    """Eq. 7's objective, mean g(x) - mean f*(g(y)), and its derivative in the weights."""
    value, gradient = 0.0, np.zeros_like(weights)
    for side, points in enumerate((x, y)):
        for start in range(0, len(points), _BLOCK):
            values = _forward(weights, sizes, _block(points, start))
            g, cotangent = values[-1][0], np.empty_like(values[-1])
            share = (1 - 2 * side) / len(points)
            for j in range(len(g)):
                term, slope = _conjugate(float(g[j]), alpha) if side else (float(g[j]), 1.0)
                value += share * term
                cotangent[0, j] = share * slope
            _collect(gradient, sizes, values, _backward(weights, sizes, values, cotangent))
    return value, gradient


@_kernel
def steepness(weights: Floats, sizes: Sizes, points: Floats, L: float) -> tuple[float, Floats]:
    """The mean of (|grad g|^2 / L^2 - 1)+, and its derivative in the weights.

    Between kinks the network is linear, so the derivative of u . grad g is that of the network
    without biases at the point u, with the same units active.
    """
    value, gradient = 0.0, np.zeros_like(weights)
    for start in range(0, len(points), _BLOCK):
        values = _forward(weights, sizes, _block(points, start))
        deltas = _backward(weights, sizes, values, np.ones_like(values[-1]))
        tangent = np.dot(layer(weights, sizes, 0)[0].T, deltas[0])
        for j in range(tangent.shape[1]):
            excess = -1.0
            for i in range(len(tangent)):
                excess += (tangent[i, j] / L) ** 2
            value += max(excess, 0.0) / len(points)
            for i in range(len(tangent)):
                tangent[i, j] *= 2 / (L * L * len(points)) if excess > 0 else 0.0
        for at in range(len(deltas)):
            matrix = layer(gradient, sizes, at)[0]
            matrix += np.dot(deltas[at], tangent.T)
            tangent = _where_active(np.dot(layer(weights, sizes, at)[0], tangent), values[at + 1])
    return value, gradient
