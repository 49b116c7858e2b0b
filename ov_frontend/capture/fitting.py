"""Sizes as polynomials, from the values that they take in several traces."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, combinations_with_replacement

import numpy as np

from ov_frontend.cgraph import Size
from ov_frontend.cgraph.sizes import Polynomial, product

_N_CHECKS = 2  # traces beyond those that the coefficients need


class SizeFitter:
    """Finds the integer polynomial with the fewest terms, of degree at most 2. Earlier symbols are preferred."""

    def __init__(self, symbols: Mapping[Polynomial, Sequence[int]]) -> None:
        factors = [*((symbol,) for symbol in symbols), *combinations_with_replacement(symbols, 2)]
        n_traces = len(next(iter(symbols.values())))
        self._columns = {1: np.ones(n_traces, np.int64)} | {
            product(group): np.prod([symbols[symbol] for symbol in group], axis=0) for group in factors
        }
        self._max_terms = n_traces - _N_CHECKS
        self.fit = cache(self._fit)

    def _fit(self, observed: tuple[int, ...]) -> Size | None:
        if len(set(observed)) == 1:
            return observed[0]
        for n_terms in range(1, self._max_terms + 1):
            for terms in combinations(self._columns, n_terms):
                columns = np.stack([self._columns[term] for term in terms], axis=1)
                coefficients = np.rint(np.linalg.lstsq(columns, np.array(observed))[0]).astype(np.int64)
                if (columns @ coefficients == observed).all():
                    return sum(term * n for term, n in zip(terms, coefficients.tolist(), strict=True))
        return None
