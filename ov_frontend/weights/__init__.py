"""GGUF files, and their tensors in layouts that devices compute with."""
