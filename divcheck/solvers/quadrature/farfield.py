"""Two power tails for alpha > 1, out to radii far beyond the range of a float.

Near the edge of finiteness most of the value can lie past r = 10^1000. There the optimal map
x = y e^s and the potential change slowly in tau = ln(y / radius), and a balance of the local terms
gives both nearly exactly. As on the mesh, their exact costs are bounds however good they are.
G stands for g + 1 / (alpha - 1), so that f*(g) = (((alpha - 1) G)^alpha' - 1) / alpha.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, exprel

from divcheck.core.samples import Array
from divcheck.divergences import Proximal
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.mesh import Tail
from divcheck.solvers.quadrature.rules import Bounds

_FIRST_STEP = 0.5


class _Curve(NamedTuple):
    """A function of tau and its derivative, at the quadrature nodes."""

    value: Array
    slope: Array


@dataclass(frozen=True)
class FarField:
    divergence: Proximal
    p: Tail
    q: Tail

    @property
    def _gap(self) -> float:
        return float(self.divergence.alpha - 1)

    @property
    def _theta(self) -> float:
        """G grows like r^theta where P's mass stays in place."""
        return self._gap * (self.q.index - self.p.index)

    @property
    def _decay(self) -> float:
        """The value beyond r falls like r^-decay."""
        return self.p.index - min(self.divergence.p, self._theta)

    @property
    def applies(self) -> bool:
        powers = self.p.is_power and self.q.is_power
        return powers and self._gap > 0 and self._theta > 0 and self._decay > 0

    @property
    def _log_fare(self) -> float:
        return math.log(self.divergence.c) + self.divergence.p * math.log(self.p.radius)

    def _imbalance(self, tau: Array) -> Array:
        """ln of G where the mass stays, over the cost c y^p of moving it."""
        log_t = self.p.log_mass - self.q.log_mass + math.log(self.p.index / self.q.index)
        start = self._gap * log_t - math.log(self._gap) - self._log_fare
        return start + (self._theta - self.divergence.p) * tau

    def _knots(self) -> Array:
        end = max(800 / self._decay, 100)  # Everything underflows by then.
        far = np.geomspace(50, end, int(100 * math.log(end / 50)))
        return np.concatenate([np.arange(0, 50, _FIRST_STEP), far])

    def _linear_cost(self, tau: Array) -> tuple[_Curve, _Curve]:
        """s and ln G for p = 1: the mass moves only where G would be steeper than c."""
        drift, scale, imbalance = self._theta - 1, self.p.index * self._gap, self._imbalance(tau)
        moved = imbalance + self._gap * math.log(max(1 + drift / scale, 0.5))
        stretch = _Curve(np.maximum(moved, 0) / scale, (moved > 0) * drift / scale)
        if drift > 0:  # The corner is rounded, just enough to keep G' below c.
            level, share = -drift * np.logaddexp(0, -imbalance / drift), expit(-imbalance / drift)
        else:
            level, share = np.minimum(imbalance, 0), imbalance < 0
        return stretch, _Curve(self._log_fare + tau + level, 1 + drift * share)

    def _square_cost(self, knots: Array, tau: Array) -> tuple[_Curve, _Curve]:
        """The same for p = 2, from G' = 2 c (x - y). `shift` is ln(x / y - 1)."""
        weight, jacobian = self.p.index * self._gap, np.ones_like(knots)
        growth = np.full_like(knots, min(self._theta, 2))
        for _ in range(3):
            target = self._imbalance(knots) + self._gap * np.log(jacobian) + np.log(growth / 2)
            shift = target.copy()
            for _newton in range(12):
                excess = shift + weight * np.logaddexp(0, shift) - target
                shift -= excess / (1 + weight * expit(shift))
            log_g = self._log_fare + 2 * knots + shift - np.log(growth / 2)
            rate = np.gradient(shift, knots)
            growth, jacobian = np.maximum(2 + rate, 1e-3), np.maximum(1 + expit(shift) * rate, 0.1)

        def joined(values: Array) -> _Curve:
            return _Curve(
                np.interp(tau, knots, values), (np.diff(values) / np.diff(knots))[:, None]
            )

        shifts = joined(shift)
        stretch = _Curve(np.logaddexp(0, shifts.value), expit(shifts.value) * shifts.slope)
        return stretch, joined(log_g)

    def _upper(self, tau: Array, log_dtau: Array, stretch: _Curve) -> float:
        s, power = stretch.value, self.divergence.p
        log_m = self.p.log_mass + math.log(self.p.index) - self.p.index * (tau + s) + log_dtau
        log_m += np.log1p(stretch.slope)
        log_w = self.q.log_mass + math.log(self.q.index) - self.q.index * tau + log_dtau
        log_distance = tau + np.maximum(s, 0) + np.log(-np.expm1(-np.abs(s)))
        transport = np.exp(log_m + self._log_fare + power * log_distance)
        return float((rules.entropy(log_m, log_w, 1 + self._gap) + transport).sum())

    def _lower(self, tau: Array, log_dtau: Array, log_g: _Curve, offset: float) -> float:
        """The dual for the potential G + offset, less its value at the start times P's mass."""
        alpha, a = 1 + self._gap, self.p.index
        log_rise = log_g.value + np.log(log_g.slope)
        if self.divergence.p == 2:  # G' P(X > y) becomes 2 c times its integral from y to x.
            log_unit = math.log(2) + self._log_fare + 2 * tau
            s = np.logaddexp(0, log_rise - log_unit)
            log_rise = np.where(s < 1e-14, log_rise, log_unit + np.log(s * exprel((1 - a) * s)))
        gain = np.exp(self.p.log_mass - a * tau + log_rise + log_dtau).sum()
        log_size = math.log(self._gap) + log_g.value + np.log1p(offset * np.exp(-log_g.value))
        log_w = self.q.log_mass + math.log(self.q.index) - self.q.index * tau + log_dtau
        return float(
            gain - (np.exp(log_w + alpha / self._gap * log_size).sum() - self.q.mass) / alpha
        )

    def bounds(self, source: float, g: float, order: int) -> Bounds:
        """The dual beyond the radius, where the potential is `g`, and the cost of filling that
        region from P's mass beyond the radius `source`."""
        knots = self._knots()
        tau, log_dtau = rules.panels(knots[:-1], knots[1:], order)
        curves = self._linear_cost if self.divergence.p == 1 else partial(self._square_cost, knots)
        (stretch, log_g), (first_stretch, first_log_g) = curves(tau), curves(0 * tau)
        # Over the first panel, s leaves the value that the mesh ended with.
        misfit = math.log(source / self.p.radius) - first_stretch.value[0, 0]
        stretch.value[0] += misfit * (1 - tau[0] / _FIRST_STEP)
        stretch.slope[0] -= misfit / _FIRST_STEP
        offset = g + 1 / self._gap - float(np.exp(first_log_g.value[0, 0]))
        return Bounds(
            g * self.p.mass + self._lower(tau, log_dtau, log_g, offset),
            self._upper(tau, log_dtau, stretch),
        )
