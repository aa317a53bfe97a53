"""A trained generator, and its file."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from divcheck.core.arguments import Seed
from divcheck.core.progress import progress_bar
from divcheck.core.samples import Array
from divcheck.core.saving import replacing
from divcheck.generators.coordinates import Coordinates
from divcheck.generators.margins import Margin
from divcheck.generators.models.catalogue import find_model
from divcheck.generators.models.network import Floats, Network
from divcheck.generators.models.priors import Prior, RadiusLimit
from divcheck.generators.models.training import TrainingOptions

FORMAT, VERSION = "divcheck-generator", 1

_MOST_VALUES = 10**9
_CHUNK = 16_384
_LARGEST_FILE = 2**31


@dataclass(frozen=True, kw_only=True, eq=False)
class Generator:
    """What `fit_generator` and `load_generator` return."""

    name: str
    columns: tuple[str, ...]
    n: int  # Training points.
    settings: TrainingOptions
    prior: Prior = field(repr=False)
    coordinates: Coordinates = field(repr=False)
    weights: Floats = field(repr=False)  # One row a network.

    @property
    def d(self) -> int:
        return len(self.columns)

    def sample(self, n: int, *, rng: Seed = None, progress: bool = True) -> Array:
        """Draw n new points, as an (n, d) array of finite numbers."""
        most = _MOST_VALUES // self.d
        if not (isinstance(n, Integral) and 0 <= n <= most):
            raise ValueError(f"n must be a whole number from 0 to {most:,}, got {n!r}.")
        model, random = find_model(self.name), np.random.default_rng(rng)
        shape = model.shape(self.prior.d, self.settings.width)
        networks = [Network(shape, row) for row in self.weights]

        def push(latent: Floats) -> Floats:
            return model.push(networks, latent, self.prior, self.settings, random)

        points = np.empty((n, self.d))
        with (
            progress_bar(n, "sample", progress) as bar,
            threadpool_limits(1),
            np.errstate(all="ignore"),
        ):
            for start in range(0, n, _CHUNK):
                latent = self.prior.sample(min(_CHUNK, n - start), random)
                pushed = self.prior.rein.carry(latent, push) if self.prior.rein else push(latent)
                points[start : start + _CHUNK] = self.coordinates.decode(pushed.astype(np.float64))
                bar.update(len(latent))
        if lost := np.count_nonzero(~np.isfinite(points).all(axis=1)):
            raise RuntimeError(f"{self.name} diverged: {lost:,} of {n:,} points overflowed.")
        return points

    def to_dict(self) -> dict[str, Any]:
        settings = {key: getattr(self.settings, key) for key in find_model(self.name).options}
        return {
            "model": self.name,
            "n": self.n,
            "d": self.d,
            "columns": list(self.columns),
            "settings": settings,
            "squeeze": self.coordinates.squeeze,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy archive that holds no pickle, completely or not at all."""
        header = {
            "format": FORMAT,
            "version": VERSION,
            **self.to_dict(),
            "prior": asdict(self.prior),
            "margins": [asdict(margin) for margin in self.coordinates.margins],
        }
        with replacing(path) as file:
            np.savez_compressed(
                file,
                header=np.array(json.dumps(header, allow_nan=False)),
                weights=self.weights,
                centre=self.coordinates.centre,
                axes=self.coordinates.axes,
            )


def load_generator(path: str | os.PathLike[str]) -> Generator:
    """Read a file written by `Generator.save` or `divcheck fit`."""
    damage = (ValueError, LookupError, TypeError, ArithmeticError, EOFError, RuntimeError)
    try:
        with open(path, "rb") as file, zipfile.ZipFile(file) as zipped:
            if sum(entry.file_size for entry in zipped.infolist()) > _LARGEST_FILE:
                raise ValueError
            archive = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] == VERSION:
                return _assemble(header, archive)
    except (*damage, StopIteration, MemoryError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{os.fspath(path)} is damaged, or is not a generator saved by divcheck fit."
        ) from None
    raise ValueError(
        f"{os.fspath(path)} has format version {header['version']}, and this divcheck reads "
        f"version {VERSION}."
    )


def _assemble(header: dict[str, Any], archive: dict[str, Any]) -> Generator:
    rein = header["prior"]["rein"]
    generator = Generator(
        name=header["model"],
        columns=tuple(map(str, header["columns"])),
        n=int(header["n"]),
        settings=TrainingOptions(**header["settings"]),
        prior=Prior(**header["prior"] | {"rein": rein and RadiusLimit(**rein)}),
        coordinates=Coordinates(
            margins=tuple(Margin(**margin) for margin in header["margins"]),
            squeeze=header["squeeze"],
            centre=archive["centre"],
            axes=archive["axes"],
        ),
        weights=archive["weights"].astype(np.float32),
    )
    size = find_model(generator.name).shape(generator.prior.d, generator.settings.width).size
    if generator.weights.shape[1:] != (size,) or len(header["margins"]) != generator.d:
        raise ValueError
    generator.sample(1, rng=0)  # Parts that do not fit together fail here, not at first use.
    return generator
