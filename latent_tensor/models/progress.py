"""The one progress bar of all estimators."""

from tqdm import tqdm


def progress_bar(description: str, shown: bool | None) -> tqdm:
    """Count steps on standard error. `None` shows it on a terminal, once a job takes a while."""
    return tqdm(
        desc=description,
        disable=None if shown is None else not shown,
        delay=0.5 if shown is None else 0,
        leave=False,
        unit=" passes",
    )
