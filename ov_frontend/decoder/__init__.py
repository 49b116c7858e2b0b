"""What a graph's leaves are, judged by how they are used and never by their names."""

from .classify import Decoded, KvCache, decode

__all__ = ["Decoded", "KvCache", "decode"]
