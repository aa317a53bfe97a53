"""The colours and conventions that all figures share."""

from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from divcheck.core.saving import replacing

# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
CYCLE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DATA, MODEL, ACCENT = CYCLE[:3]
MUTED = "#6B6B6B"
FINITE, INFINITE, UNKNOWN = "#BFE3D6", "#F5CDB3", "#E4E4E4"  # Pale, for filled regions.


def literal(text: object) -> str:
    r"""Escape a user's `text`, so that matplotlib draws it as it stands.

    >>> print(literal("cost ($) in $m"))
    cost (\$) in \$m
    """
    escaped = str(text).replace("$", r"\$")
    # A legend drops a label that starts with an underscore.
    return f"\N{ZERO WIDTH SPACE}{escaped}" if escaped.startswith("_") else escaped


def axes(ax: Axes | None = None, size: tuple[float, float] = (6, 4)) -> Axes:
    """The Axes `ax`, or a new figure's of this `size`, without the top and right frame lines."""
    if ax is None:
        import matplotlib.pyplot as plt  # Chooses a backend, which callers with Axes have done.

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def save(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a `figure` in the format that its `path` names, completely or not at all."""
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=130)
