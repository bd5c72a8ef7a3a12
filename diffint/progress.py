"""The one progress bar."""

from tqdm import tqdm


def progress_bar(description: str, total: int, done: int = 0) -> tqdm:
    """A bar on stderr that appears only once the work has taken two seconds."""
    return tqdm(desc=description, total=total, initial=done, delay=2, mininterval=0.5, leave=False)
