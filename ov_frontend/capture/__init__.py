"""Graphs that libggml and libllama build, as cgraphs. All ctypes is here."""
