"""A trained generator, and its file."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from divcheck.core.archives import Arrays, Format, Header, read_archive, write_archive
from divcheck.core.arguments import Seed
from divcheck.core.progress import progress_bar
from divcheck.core.samples import Array
from divcheck.core.saving import FilePath
from divcheck.generators.catalogue import AUTO, find_model
from divcheck.generators.columnwise.chain import Chain
from divcheck.generators.columnwise.stored import from_stored, to_stored
from divcheck.generators.coordinates import Coordinates
from divcheck.generators.margins import Margin
from divcheck.generators.models.network import Floats
from divcheck.generators.models.priors import Prior, RadiusLimit
from divcheck.generators.models.training import TrainingOptions

FORMAT = Format("generator", "model", version=4)
MOST_VALUES = 10**8  # In one sample: 800 MB.

_CHUNK = 16_384
_LIMIT_KEY = "rein"  # What model files call the prior's radius limit.

_Draw = Callable[[int, np.random.Generator], Array]


@dataclass(frozen=True, kw_only=True, eq=False)
class Generator(ABC):
    """What `fit_generator` and `load_generator` return."""

    name: str
    columns: tuple[str, ...]
    n: int  # Training points.
    trained_on: str | None = field(default=None, repr=False)  # The SHA-256 of their file.

    @property
    def d(self) -> int:
        return len(self.columns)

    def sample(
        self, n: int, *, rng: Seed = None, balanced: bool = False, progress: bool = True
    ) -> Array:
        """Draw `n` new points by `rng`, as an (n, d) array of at most 100 million finite numbers.

        The rows are independent. `balanced` ones, which only `auto` has, cover the model evenly:
        they make a closer synthetic table, but their totals vary far too little to simulate with.
        `progress` shows a bar on a terminal.
        """
        most = MOST_VALUES // self.d
        if not (isinstance(n, Integral) and 0 <= n <= most):
            raise ValueError(
                f"n must be a whole number from 0 to {most:,}, got {n!r}. "
                "For more, draw several samples with different seeds."
            )
        draw, chunk = self._balanced_draw() if balanced else (self._draw, _CHUNK)
        points, random = np.empty((n, self.d)), np.random.default_rng(rng)
        with (
            progress_bar(n, "sample", progress) as bar,
            threadpool_limits(1),
            np.errstate(all="ignore"),
        ):
            for start in range(0, n, chunk):
                points[start : start + chunk] = draw(min(chunk, n - start), random)
                bar.update(min(chunk, n - start))
        if lost := np.count_nonzero(~np.isfinite(points).all(axis=1)):
            raise RuntimeError(f"{self.name} diverged: {lost:,} of {n:,} points overflowed.")
        return points

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.name, "n": self.n, "d": self.d, "columns": list(self.columns)}

    def save(self, path: FilePath) -> None:
        """Write a NumPy archive to `path`, completely or not at all, and over no other kind."""
        header, arrays = self._to_stored()
        write_archive(
            path, FORMAT, self.to_dict() | header | {"trained_on": self.trained_on}, arrays
        )

    def require_other_than_data(self, path: FilePath) -> None:
        """Refuse a `path` that holds the file this was trained on, which samples would replace."""
        if self.trained_on and os.path.isfile(path):
            with open(path, "rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == self.trained_on:
                    raise ValueError(f"{path} holds the model's training data; write elsewhere.")

    def _balanced_draw(self) -> tuple[_Draw, int]:
        """What draws balanced rows, and how many at once."""
        raise ValueError(f"{self.name} has no balanced draw; only {AUTO} has one.")

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def _to_stored(self) -> tuple[Header, Arrays]: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class NetworkGenerator(Generator):
    """One of the seven models of Chen et al."""

    settings: TrainingOptions
    paper: bool  # Whether the networks are the paper's. In version 1 files they never are.
    prior: Prior = field(repr=False)
    coordinates: Coordinates = field(repr=False)
    weights: Floats = field(repr=False)  # One row a network.

    def __str__(self) -> str:
        return f"Trained {self.name} on {self.n:,} points for {self.settings.steps:,} steps."

    def to_dict(self) -> dict[str, Any]:
        options = find_model(self.name, self.paper).options
        settings = {key: getattr(self.settings, key) for key in options}
        return super().to_dict() | {"settings": settings, "squeeze": self.coordinates.squeeze}

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        def push(latent: Floats) -> Floats:
            return model.push(self.weights, latent, self.prior, self.settings, rng)

        model, latent = find_model(self.name, self.paper), self.prior.sample(n, rng)
        pushed = self.prior.limit.carry(latent, push) if self.prior.limit else push(latent)
        return self.coordinates.decode(pushed.astype(np.float64))

    def _to_stored(self) -> tuple[Header, Arrays]:
        margins = [asdict(margin) for margin in self.coordinates.margins]
        prior = asdict(self.prior)
        prior[_LIMIT_KEY] = prior.pop("limit")
        header = {"paper": self.paper, "prior": prior, "margins": margins}
        centre, axes = self.coordinates.centre, self.coordinates.axes
        return header, {"weights": self.weights, "centre": centre, "axes": axes}


@dataclass(frozen=True, kw_only=True)
class HeldOutCheck:
    """What `check` said of the model as fitted without `rows` rows, against those rows."""

    rows: int
    rejected: bool
    p_value: float
    findings: list[str]

    def __str__(self) -> str:
        basis = f"{self.rows:,} held-out rows (p = {self.p_value:.2g})"
        if not self.rejected:
            return f"The check finds no fault against {basis}."
        return "\n  ".join([f"The model does not match {basis}.", *self.findings])


@dataclass(frozen=True, kw_only=True, eq=False)
class AutoGenerator(Generator):
    """The model `auto`. `check` is None if there were too few rows for one."""

    check: HeldOutCheck | None
    chain: Chain = field(repr=False)

    @property
    def relations(self) -> list[str]:
        """The equalities and inequalities that every sample keeps."""
        return self.chain.relations.describe(self.columns)

    def __str__(self) -> str:
        lines = [f"Fitted {self.name} to {self.n:,} points."]
        if relations := self.relations:
            more = f"; and {len(relations) - 8} more" * (len(relations) > 8)
            lines.append(f"Every row keeps: {'; '.join(relations[:8])}{more}.")
        return "\n".join([*lines, str(self.check or "There are too few rows to check the model.")])

    def to_dict(self) -> dict[str, Any]:
        check = self.check and asdict(self.check)
        return super().to_dict() | {"keeps": self.relations, "check": check}

    def _balanced_draw(self) -> tuple[_Draw, int]:
        if not (block := self.chain.block):
            raise ValueError("A model from divcheck 0.2.0 has no balanced draw; fit it again.")
        return partial(self.chain.sample, balanced=True), block * max(_CHUNK // block, 1)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.chain.sample(n, rng)

    def _to_stored(self) -> tuple[Header, Arrays]:
        return to_stored(self.chain)


def load_generator(path: FilePath) -> Generator:
    """Read the file at `path`, written by `Generator.save` or `divcheck fit`."""
    return read_archive(path, FORMAT, _assemble)


def _assemble(header: Header, arrays: Arrays) -> Generator:
    common: dict[str, Any] = {
        "name": header["model"],
        "columns": tuple(map(str, header["columns"])),
        "n": int(header["n"]),
        "trained_on": header.get("trained_on"),
    }
    generator: Generator
    if header["model"] == AUTO:
        check = header["check"] and HeldOutCheck(**header["check"])
        generator = AutoGenerator(**common, check=check, chain=from_stored(header, arrays))
    else:
        generator = _assemble_networks(common, header, arrays)
    # Parts that do not fit together fail here, not at first use.
    generator.to_dict(), str(generator)
    if generator._draw(1, np.random.default_rng(0)).shape != (1, generator.d):
        raise ValueError
    generator.sample(1, rng=0)
    return generator


def _assemble_networks(common: dict[str, Any], header: Header, arrays: Arrays) -> NetworkGenerator:
    prior = dict(header["prior"])
    limit = prior.pop(_LIMIT_KEY)
    generator = NetworkGenerator(
        **common,
        settings=TrainingOptions(**header["settings"]),
        paper=header["version"] > 1 and bool(header["paper"]),
        prior=Prior(**prior, limit=limit and RadiusLimit(**limit)),
        coordinates=Coordinates(
            margins=tuple(Margin(**margin) for margin in header["margins"]),
            squeeze=header["squeeze"],
            centre=arrays["centre"],
            axes=arrays["axes"],
        ),
        weights=np.ascontiguousarray(arrays["weights"], np.float32),
    )
    model = find_model(generator.name, generator.paper)
    if generator.weights.shape[1:] != (model.size(generator.prior.d, generator.settings.width),):
        raise ValueError
    return generator
