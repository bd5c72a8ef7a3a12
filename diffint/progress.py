"""Telling the user how work is going."""

import logging

from tqdm import tqdm


def progress_bar(description: str, total: int, done: int = 0) -> tqdm:
    """A bar on stderr that appears only once the work has taken two seconds."""
    return tqdm(desc=description, total=total, initial=done, delay=2, mininterval=0.5, leave=False)


def log_to_stderr(level: int = logging.INFO) -> None:
    """For commands: print the package's log, a line for each finished cell, and no one else's."""
    logger = logging.getLogger("diffint")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(level)
