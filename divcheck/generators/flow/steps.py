"""One step of a particle flow: `init` and `step` are pure, and the loop is elsewhere."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import whole
from divcheck.core.samples import Array, Sample, as_pair, as_points
from divcheck.divergences import Regularised
from divcheck.generators.flow.fields import (
    EnvelopeField,
    Field,
    FlowError,
    Forces,
    TransportField,
    field_for,
)

_PACE = 0.1  # The share of the objective that a default step sets out to remove.
_HASTE = 0.3  # The same while the weight is lowered, which has many decades to regain.
_STALL = 0.03  # Particles that can remove less than this have come to rest.
LEAST_RTOL = 1e-13


class BlowUpError(FlowError):
    """The step size is too large."""

    def __init__(self, message: str, suggested_step: float = math.nan) -> None:
        super().__init__(message)
        self.suggested_step = suggested_step


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to step; see `particle_flow`."""

    step: float | None = None
    anneal: float | Literal["auto", "representer"] | None = None
    anneal_steps: int = 100
    rtol: float | None = None

    def __post_init__(self) -> None:
        for name, top in (("step", math.inf), ("anneal", math.inf), ("rtol", 1)):
            value = getattr(self, name)
            if value is None or (name == "anneal" and value in ("auto", "representer")):
                continue
            if not (isinstance(value, Real) and 0 < float(value) < top):
                limit = "finite" if top == math.inf else "under 1"
                raise ValueError(f"{name} must be positive and {limit}, got {value!r}.")
            object.__setattr__(self, name, float(value))
        whole(self.anneal_steps, "anneal_steps")
        object.__setattr__(self, "anneal_steps", int(self.anneal_steps))


@dataclass(frozen=True, kw_only=True)
class Clock:
    """The numbers that a flow carries from step to step."""

    steps: int = 0
    time: float = 0.0
    rate: float = 0.0  # The envelope's next default step, in the field's units; 0 until known.
    first: float = 0.0  # The first and the least objective, which tell a blow-up.
    least: float = 0.0
    rises: float = 0.0  # A fading count of the steps that raised it.


@dataclass(frozen=True, kw_only=True, eq=False)
class State:
    settings: Settings
    clock: Clock
    parameter: float  # L or lam, as annealed so far.
    x: Sample = field(repr=False)
    y: Sample = field(repr=False)
    forces: Field = field(repr=False)
    reading: Forces = field(repr=False)

    @property
    def particles(self) -> Array:
        return self.x.points.reshape(self.x.shape).copy()

    @property
    def objective(self) -> float:
        return self.reading.objective


def init(
    divergence: Regularised,
    x0: ArrayLike,
    y: ArrayLike,
    settings: Settings | None = None,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> State:
    """The state of a flow of `divergence` from `x0` to `y`, before its first step.

    `settings`, `x_weights` and `y_weights` are as in `particle_flow`.
    """
    Regularised.checked(divergence)
    as_points(x0, "x0")  # So that an error uses the name that the caller knows.
    x, target = as_pair(x0, y, x_weights, y_weights)
    settings = settings or Settings()
    if settings.rtol is not None and settings.rtol < LEAST_RTOL:
        raise ValueError(f"rtol must be at least {LEAST_RTOL:g}: rounding hides anything smaller.")
    state = restore(divergence, x, target, settings, Clock())
    return replace(state, clock=Clock(first=state.objective, least=state.objective))


def restore(
    divergence: Regularised,
    x: Sample,
    y: Sample,
    settings: Settings,
    clock: Clock,
    last: float | None = None,
) -> State:
    """The state of a flow whose particles have reached x, with `last` as its latest weight."""
    forces = field_for(divergence, x, y, settings.rtol)
    parameter = _annealed(forces, settings, x, clock.steps, last)
    reading = forces.read(x, parameter, None)
    return State(
        settings=settings,
        clock=clock,
        parameter=parameter,
        x=x,
        y=y,
        forces=forces,
        reading=reading,
    )


def step(state: State) -> State:
    """Move the particles of `state` once. Raises BlowUpError if a fixed step is too large."""
    if state.settings.step is not None:
        moved = _fixed_step(state, state.settings.step)
    elif state.reading.limits is None:
        moved = _searched_step(state)
    else:
        moved = _limited_step(state, state.reading.limits)
    parameter = _annealed(state.forces, state.settings, moved.x, moved.clock.steps, moved.parameter)
    if parameter == moved.parameter:
        return moved
    reading = state.forces.read(moved.x, parameter, moved.reading.warm)
    change = reading.objective / moved.objective if moved.objective else 1
    clock = replace(moved.clock, first=moved.clock.first * change, least=moved.clock.least * change)
    return replace(moved, parameter=parameter, reading=reading, clock=clock)


def _annealed(
    forces: Field, settings: Settings, x: Sample, steps: int, last: float | None
) -> float:
    final = forces.divergence.weight
    if settings.anneal == "auto":
        return last or final
    if settings.anneal == "representer":
        if not isinstance(forces, EnvelopeField) or forces.divergence.entropy.recession == math.inf:
            raise ValueError('anneal="representer" needs an entropy whose recession is finite.')
        return max(final, forces.representer_lam(x))
    if settings.anneal is None or steps >= settings.anneal_steps:
        return final
    done = steps / settings.anneal_steps
    return math.pow(settings.anneal, 1 - done) * math.pow(final, done)


def _moved(state: State, rate: float, limits: Array | None = None, weight: float = 0) -> State:
    """The state after a step of this size, which no particle takes beyond its limit."""
    unit, clock = state.forces.unit, state.clock
    rates = rate if limits is None else np.minimum(limits, rate)[:, None]
    x = replace(state.x, points=state.x.points + rates * state.reading.velocity * unit)
    parameter = weight or state.parameter
    reading = state.forces.read(x, parameter, state.reading.warm)
    time, least = clock.time + rate * unit * unit, min(clock.least, reading.objective)
    clock = replace(clock, steps=clock.steps + 1, time=time, least=least)
    return replace(state, x=x, parameter=parameter, reading=reading, clock=clock)


def _powers(state: State) -> Array:
    """The rate at which each particle lowers the objective."""
    return np.asarray(state.x.weights * (state.reading.velocity**2).sum(axis=1))


def _top_speed(state: State) -> float:
    return math.sqrt((state.reading.velocity**2).sum(axis=1).max())


def _limited_step(state: State, limits: Array) -> State:
    """The step that would remove a tenth of the objective, with each particle stopping on arrival.

    The cost of the present plan cannot rise, so neither can the objective. As the particles of
    the body arrive, the step grows. If they come to rest short of a heavy tail, the weight is
    lowered until it is within reach.
    """
    order = np.argsort(limits)
    knots = np.concatenate([[0], limits[order]])
    gains = np.cumsum(np.diff(knots) * np.cumsum(_powers(state)[order][::-1])[::-1])
    forces, weight = state.forces, state.parameter
    assert isinstance(forces, TransportField)
    may_anneal = state.settings.anneal == "auto" and state.objective > 0
    is_lowered = may_anneal and weight < forces.divergence.weight
    gain = min((_HASTE if is_lowered else _PACE) * state.objective, gains[-1])
    if is_lowered:
        # The objective is concave in the weight, and falls by half of `gain` or more.
        affordable = weight / (1 - 0.45 * gain / state.objective)
        weight = max(weight, min(affordable, forces.reaching_weight(state.reading.longest)))
    elif may_anneal and gain < _STALL * state.objective:
        weight = forces.lowered_weight(state.x)
        if weight < state.parameter:
            return _moved(_shaken(state), 0, weight=weight)
    rate = np.interp(gain, np.concatenate([[0], gains]), knots)
    return _moved(state, float(rate), limits, weight)


def _shaken(state: State) -> State:
    """Particles that came to rest on one point would share one velocity for ever."""
    x, size = state.x, 1e-3 * min(state.objective, 1) * state.forces.unit
    noise = np.random.default_rng(0).uniform(-size, size, x.points.shape)
    return replace(state, x=replace(x, points=x.points + noise * (x.weights > 0)[:, None]))


def _searched_step(state: State) -> State:
    """Armijo's rule, from a size that follows how well the last step kept its promise."""
    power = float(_powers(state).sum())
    if not power * state.objective > 0:
        return _moved(state, 0)
    rate = state.clock.rate or _PACE * state.objective / power
    rate = min(rate, 0.5 / _top_speed(state))  # The field says little about a longer move.
    for _ in range(30):
        moved = _moved(state, rate)
        gain, promise = state.objective - moved.objective, rate * power
        noise = state.reading.gap + moved.reading.gap
        if gain + noise >= 0.1 * promise:
            kept = (gain - noise) / promise
            factor = 2 if kept > 0.95 else 1.2 if kept > 0.6 else 1 if noise > promise / 4 else 0.9
            return replace(moved, clock=replace(moved.clock, rate=rate * factor))
        rate /= 3
    return _moved(state, 0)


def _fixed_step(state: State, size: float) -> State:
    rate = size / state.forces.unit / state.forces.unit
    reach = rate * _top_speed(state) if state.reading.velocity.any() else 0
    if reach < 1e100:
        moved = _moved(state, rate if reach else 0)
        rises = 0.97 * state.clock.rises + _has_risen(state, moved)
        moved = replace(
            moved, clock=replace(moved.clock, time=state.clock.time + size, rises=rises)
        )
        if not _has_blown_up(state, moved, rate, reach):
            return moved
    suggestion = _suggested_step(state, size)
    raise BlowUpError(
        f"The flow blew up at step {state.clock.steps + 1}: a step size of {size:g} is too large. "
        f"Try {suggestion:g}, or leave the size out to have it chosen at each step.",
        suggestion,
    )


def _rattles(state: State) -> bool:
    """At a constant speed, particles that have arrived rattle harmlessly about their targets."""
    return state.forces.divergence.cost_power == 1


def _has_risen(state: State, moved: State) -> bool:
    before = state.clock.first if _rattles(state) else state.objective
    return moved.objective - moved.reading.gap > 1.01 * before + 1e-4 * state.clock.first


def _has_blown_up(state: State, moved: State, rate: float, reach: float) -> bool:
    """Whether the objective has leapt, or keeps rising: a stable flow can overshoot a few times."""
    first, least = state.clock.first, state.clock.least
    allowed = 1.5 * first if _rattles(state) else 2 * least + 1e-4 * first
    if not moved.objective - moved.reading.gap <= allowed or moved.clock.rises > 7:
        return True
    # The envelope is bounded, and can even fall when particles are flung out of the kernel's range.
    forces = state.forces
    if not isinstance(forces, EnvelopeField) or reach**2 * forces.target.sums.stretch < 4**2:
        return False
    return bool(state.objective - moved.objective < 0.25 * rate * _powers(state).sum())


def _suggested_step(state: State, size: float) -> float:
    """Half the typical size of a few default steps from here, rounded down to one digit."""
    pilot = replace(state, settings=replace(state.settings, step=None), clock=Clock())
    sizes = []
    for _ in range(9):
        pilot = step(replace(pilot, clock=replace(pilot.clock, steps=state.clock.steps, time=0.0)))
        sizes.append(pilot.clock.time or size)
    suggestion = min(float(np.median(sizes)), sizes[0] * 4, size / 2) / 2
    digits, exponent = f"{suggestion:.6e}".split("e")
    return float(f"{digits[0]}e{exponent}")
