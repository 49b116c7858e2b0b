"""ggml's compute graph, with symbolic sizes. It knows neither file formats nor backends."""

from .graph import Graph
from .sizes import N_KV, N_OUTPUTS, N_TOKENS, Size
from .tensor import Op, Tensor

__all__ = ["N_KV", "N_OUTPUTS", "N_TOKENS", "Graph", "Op", "Size", "Tensor"]
