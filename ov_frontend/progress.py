"""Progress bars for work that may take a while."""

from tqdm import tqdm


def byte_progress(label: str, total: int) -> tqdm:
    """A bar on stderr that appears only on a terminal, and only once the work has taken a second."""
    return tqdm(desc=label, total=total, unit="B", unit_scale=True, delay=1, leave=False, disable=None)
