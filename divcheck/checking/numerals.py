"""Numbers and names as people read them."""

import math
from collections.abc import Sequence


def digits_for(value: float, scale: float) -> int:
    """Three digits, and more for a value that lies many `scale`s from zero."""
    if not 0 < abs(value) < math.inf or not 0 < scale < math.inf:
        return 3
    return min(3 + max(math.floor(math.log10(abs(value)) - math.log10(scale)) - 1, 0), 15)


def amount(value: float, digits: int = 3) -> str:
    """A value in the user's units.

    >>> amount(865_432.1), amount(0.031234), amount(25.0), amount(2.5e13), amount(-math.inf)
    ('865,000', '0.0312', '25', '2.5e+13', '-∞')
    """
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    short = f"{value + 0.0:.{digits}g}"
    if "e+" in short and abs(value) < 1e12:
        return f"{float(short):,.0f}"
    return f"{float(short):,.{digits}g}" if abs(value) < 1e308 else short


def rows_text(count: float) -> str:
    """A number of rows, which need not be whole if it is expected or weighted."""
    if count >= 99.95:
        return f"{count:,.0f}"
    return f"{count:.1f}".removesuffix(".0") if count >= 0.95 else f"{count:.2g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 0.1 else f"{100 * share:.2g}%"


def level_text(level: float) -> str:
    return f"{100 * level:.10g}%"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.3g}" if p_value < 0.1 else f"p = {p_value:.2f}"


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
