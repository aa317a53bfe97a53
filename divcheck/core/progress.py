"""The progress bar that every long loop shares."""

from typing import Any

from tqdm import tqdm


def progress_bar(total: int, label: str, enabled: bool = True) -> Any:
    """A bar called `label` up to `total`; if `enabled`, a terminal shows it after a second."""
    return tqdm(total=total, desc=label, delay=1, leave=False, disable=None if enabled else True)
