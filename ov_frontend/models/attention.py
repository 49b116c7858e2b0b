"""Attention over a KV cache, laid out as llama.cpp lays it out."""

from ov_frontend.cgraph import N_KV, N_TOKENS, Tensor, ops


class CachedAttention:
    """Stores each layer's keys and values, and attends to all that are stored."""

    def __init__(self, n_ctx: int, writes: list[Tensor]) -> None:
        self._n_ctx, self._writes = n_ctx, writes
        self._slots = ops.input_("kv_idxs", "I64", [N_TOKENS])
        self._masks: dict[int | None, Tensor] = {}

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None) -> Tensor:
        """`q`, `k` and `v` are `[head size, heads, tokens]`; the result is `[width, tokens]`."""
        if window not in self._masks:
            self._masks[window] = ops.input_("kq_mask", "F16", [N_KV, N_TOKENS], window=window)
        k, v = self._store(f"cache_k_l{layer}", k), self._store(f"cache_v_l{layer}", v)
        q, k, v = (ops.permute(x, 0, 2, 1, 3) for x in (q, k, v))
        heads = ops.named(f"blk.{layer}.attn", ops.flash_attn_ext(q, k, v, self._masks[window], scale=scale))
        return ops.reshape(heads, heads.ne[0] * heads.ne[1], N_TOKENS)

    def _store(self, name: str, x: Tensor) -> Tensor:
        head_size, n_heads = x.ne[:2]
        width = head_size * n_heads
        cache = ops.state(name, "F16", [width, self._n_ctx])
        rows = ops.view(x, [width, N_TOKENS], [1, x.nb[2]])
        self._writes.append(ops.named(name, ops.set_rows(cache, rows, self._slots)))
        return ops.view(cache, [head_size, n_heads, N_KV], [1, head_size, width])
