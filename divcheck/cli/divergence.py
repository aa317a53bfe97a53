"""The options that choose a divergence, which all commands share."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from divcheck.divergences import Regularised
    from divcheck.entropies import Entropy
    from divcheck.kernels import Kernel

# The names are repeated here so that --help does not load NumPy. A test keeps them in step.
ENTROPIES = "tsallis kl jeffreys chi lindsay perimeter burg jensen-shannon total-variation equality"
KERNELS = "gaussian imq inverse-quadric matern32 matern52 inverse-log student spline spline2"
_BELONGING = {
    "w1": ("alpha", "L"),
    "w2": ("alpha", "lam"),
    "mmd": ("alpha", "lam", "entropy", "kernel", "width", "tight"),
}


def _exact(text: str) -> int | Fraction:
    """Read 2, 1.5 or 3/2 exactly, since a verdict can turn on the last digit of alpha."""
    try:
        # Fraction alone would expand an exponent such as 1e999999999.
        if not all(1e-300 <= abs(float(part)) <= 1e300 for part in text.split("/")):
            raise ValueError
        number = Fraction(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a positive number such as 2, 1.5 or 3/2.") from None
    return int(number) if number.denominator == 1 else number


def _real(text: str) -> float:
    return float(_exact(text))


_OPTIONS = (
    click.option(
        "--divergence",
        type=click.Choice(list(_BELONGING), case_sensitive=False),
        default="w1",
        show_default=True,
        help="W1-proximal, W2-proximal or MMD-Moreau envelope.",
    ),
    click.option(
        "--alpha", type=_exact, metavar="A", help="Order, such as 3/2.  [default: 2; w2: 1]"
    ),
    click.option("--L", "L", type=_real, metavar="X", help="w1: Lipschitz bound.  [default: 1]"),
    click.option("--lam", type=_real, metavar="X", help="w2, mmd: lambda.  [default: 1; mmd: 0.1]"),
    click.option(
        "--entropy",
        type=click.Choice(ENTROPIES.split(), case_sensitive=False),
        metavar="NAME",
        help=f"mmd: one of {', '.join(ENTROPIES.split())}.  [default: tsallis]",
    ),
    click.option(
        "--kernel",
        metavar="NAME[:S]",
        help=f"mmd: one of {', '.join(KERNELS.split())}, with its parameter s if wanted, as in "
        "imq:0.05.  [default: gaussian]",
    ),
    click.option(
        "--width",
        type=_real,
        metavar="X",
        help="mmd: the kernel's length scale.  [default: the median distance]",
    ),
    click.option("--tight", is_flag=True, default=None, help="mmd: keep the total mass at 1."),
)


def divergence_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options above, which reach it as one argument, `divergence`."""

    @functools.wraps(command)
    def gather(*args: Any, divergence: str, **kwargs: Any) -> Any:
        options = {name: kwargs.pop(name) for name in ("L", *_BELONGING["mmd"])}
        given = {name: value for name, value in options.items() if value is not None}
        return command(*args, divergence=_build(divergence, given), **kwargs)

    for option in reversed(_OPTIONS):
        gather = option(gather)
    return gather


def _build(kind: str, given: dict[str, Any]) -> "Regularised":
    from divcheck.divergences import MMDMoreau, W1Proximal, W2Proximal

    for name in given:
        if name not in _BELONGING[kind]:
            owners = " or ".join(key for key, names in _BELONGING.items() if name in names)
            raise ValueError(f"--{name} belongs to --divergence {owners}, not {kind}.")
    if kind != "mmd":
        return W1Proximal(**given) if kind == "w1" else W2Proximal(**given)
    entropy = _entropy(given.pop("entropy", "tsallis"), given.pop("alpha", None))
    kernel = _kernel(given.pop("kernel", "gaussian"), given.pop("width", None))
    return MMDMoreau(entropy, kernel, **given)


def _entropy(name: str, alpha: int | Fraction | None) -> "Entropy":
    from divcheck.entropies import BY_NAME

    if alpha is not None and name not in ("tsallis", "chi", "lindsay", "perimeter"):
        raise ValueError(f"--entropy {name} takes no --alpha.")
    return BY_NAME[name](*([] if alpha is None else [alpha]))


def _kernel(text: str, width: float | None) -> "Kernel":
    from divcheck.kernels import BY_NAME

    name, colon, parameter = text.lower().partition(":")
    if name not in BY_NAME:
        raise ValueError(f"--kernel must be one of {', '.join(BY_NAME)}, got {text!r}.")
    try:
        s = (0.0 if parameter == "0" else _real(parameter)) if colon else None
        return BY_NAME[name](s, width=width)
    except ValueError as error:
        raise ValueError(f"--kernel {text}: {error}") from None
