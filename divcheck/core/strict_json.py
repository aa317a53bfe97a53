"""Plain data for JSON, which has no infinity and no NaN."""

import math
from typing import Any


def strict(value: Any) -> Any:
    """The same nested data, with None for each number that is not finite.

    >>> strict({"low": 1.0, "high": [math.inf]})
    {'low': 1.0, 'high': [None]}
    """
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
