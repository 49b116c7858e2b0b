"""Choosing the cache rows that each token attends to."""

from .masks import is_visible, only_where
from .registry import translates
from .toolkit import Value, opset, ov
from .values import (
    converted,
    expanded,
    floats,
    indices,
    integers,
    matrix,
    piece,
    repeated_to_fit,
    reshaped,
    size,
    sizes,
    vector,
    with_rank,
)


@translates("LIGHTNING_INDEXER")
def lightning_indexer(q: Value, k: Value, weights: Value, mask: Value) -> Value:
    """For each token and row, a weighted sum over the heads of `relu(q k)`."""
    q, k = with_rank(q, 4), with_rank(k, 4)
    n_tokens, n_heads, head_size = sizes(q)[1:]
    products = opset.matmul(reshaped(q, 0, -1, head_size), reshaped(k, 0, -1, head_size), False, True)
    by_head = reshaped(opset.relu(products), 0, n_tokens, n_heads, size(k, 1))
    sums = opset.matmul(reshaped(weights, 0, -1, 1, n_heads), by_head, False, False)
    scores = reshaped(sums, 0, 1, n_tokens, size(k, 1))
    mask = repeated_to_fit(with_rank(mask, 4), scores)
    return only_where(is_visible(mask), opset.add(scores, mask))


@translates("TOP_K_MASK")
def top_k_mask(
    mask: Value, picks: Value, scores: Value | None = None, blocks: Value | None = None, extra: Value | None = None
) -> Value:
    """Hide all but the picked cells, or the cells of the picked blocks, and the extra ones."""
    cells = with_rank(picks, 4)
    if scores is not None:
        is_valid, valid = _in_range(cells, size(scores, -1))
        is_live = is_visible(opset.gather_elements(with_rank(scores, 4), valid, 3))
        cells = opset.select(opset.logical_and(is_valid, is_live), cells, indices(-1))
    if blocks is not None:
        is_valid, valid = _in_range(cells, size(matrix(blocks), 0))
        members = opset.gather(matrix(blocks), valid, integers(0))
        cells = reshaped(opset.select(opset.unsqueeze(is_valid, integers(4)), members, indices(-1)), 0, 0, 0, -1)
    if extra is not None:
        cells = opset.concat([cells, with_rank(extra, 4)], 3)
    is_kept = _marked(cells, size(mask, -1))
    mask = repeated_to_fit(with_rank(mask, 4), is_kept)
    return only_where(opset.logical_and(is_kept, is_visible(mask)), mask)


def _in_range(places: Value, count: int | Value) -> tuple[Value, Value]:
    """Which places are below `count` and not negative; and the places, with 0 for the others."""
    is_below = opset.less(places, converted(vector([count]), ov.Type.i32))
    is_valid = opset.logical_and(opset.greater_equal(places, indices(0)), is_below)
    return is_valid, opset.select(is_valid, places, indices(0))


def _marked(cells: Value, n_cells: int | Value) -> Value:
    """All writes are of one value, so repeats do no harm. Those out of range go to a spare first column."""
    is_valid, _ = _in_range(cells, n_cells)
    columns = opset.select(is_valid, opset.add(cells, indices(1)), indices(0))
    width = n_cells + 1 if isinstance(n_cells, int) else opset.add(n_cells, integers([1]))
    blank, marks = expanded(floats(0), [*sizes(cells)[:3], width]), expanded(floats(1), sizes(cells))
    return opset.greater(piece(opset.scatter_elements_update(blank, columns, marks, integers(3)), 1), floats(0))
