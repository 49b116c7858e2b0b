"""How far NPUW may fold a model's layers. Its partitioner fails on some models whose layers are not alike."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ov_translators.toolkit import core, ov

_KEEP_BLOCKS = "NPUW_ONLINE_KEEP_BLOCKS"  # the fewest repeats that are folded
MOST_FOLDED = {_KEEP_BLOCKS: "2"}
_LESS_FOLDED = {_KEEP_BLOCKS: "5"}
_UNFOLDED = {"NPUW_ONLINE_PIPELINE": "NONE"}


def foldable(properties: Mapping[str, Any], model: Callable[[str], ov.Model], names: Iterable[str]) -> dict[str, Any]:
    """The properties, with the most folding that all these graphs survive. This needs no NPU."""
    options = [{**properties, **folding} for folding in (MOST_FOLDED, _LESS_FOLDED)]
    surviving = (option for option in options if all(_partitions(model(name), option) for name in names))
    return next(surviving, {**properties, **_UNFOLDED})


def _partitions(model: ov.Model, properties: dict[str, Any]) -> bool:
    try:  # NPUW looks for its device only once it has partitioned
        core().compile_model(model, "NPU", properties | {"NPUW_DEVICES": "NOWHERE"})
    except RuntimeError as error:
        return "is not registered" in str(error)
    return True
