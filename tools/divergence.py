"""KL divergence between two models' predictions, and a text to measure it on."""

from collections.abc import Callable
from pydoc_data.topics import topics

import numpy as np

from ov_frontend import Session


def passages(tokenize: Callable[[str], list[int]], count: int, length: int) -> list[list[int]]:
    """From the language reference that ships with Python."""
    texts = (tokenize(topics[name]) for name in sorted(topics))
    return [tokens[:length] for tokens in texts if len(tokens) >= length][:count]


def all_logits(session: Session, texts: list[list[int]]) -> list[np.ndarray]:
    return [session.reset() or session.eval(tokens, all_logits=True) for tokens in texts]


def divergence(references: list[np.ndarray], logits: list[np.ndarray]) -> float:
    """The mean over all positions."""
    pairs = zip(map(_log_probabilities, references), map(_log_probabilities, logits), strict=True)
    return float(np.mean([(np.exp(p) * (p - q)).sum(axis=-1).mean() for p, q in pairs]))


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
