"""Sizes as integer polynomials in a few symbols. A size without symbols is a plain int."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

type Monomial = tuple[str, ...]  # sorted symbol names; () is the constant term
type Term = tuple[Monomial, int]

_FACTOR = r"(-?\d{1,15}|[a-z][a-z_]{0,31}(/[1-9]\d{0,8})?)"
_TERM = rf"{_FACTOR}(\*{_FACTOR}){{0,4}}"
_WRITTEN = re.compile(rf"{_TERM}( \+ {_TERM}){{0,15}}")


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[Term, ...]  # highest degree first

    def __add__(self, other: Size) -> Size:
        return _collect([*self.terms, *terms(other)])

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: int) -> Size:
        return self * -1 + other

    def __mul__(self, other: Size) -> Size:
        return _collect((a + b, m * n) for a, m in self.terms for b, n in terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return " + ".join("*".join([str(n)] * (n != 1 or not names) + [*names]) for names, n in self.terms)


type Size = int | Polynomial


def symbol(name: str) -> Polynomial:
    """An unknown size of at least 1."""
    return Polynomial((((name,), 1),))


N_TOKENS = symbol("n_tokens")  # tokens in the batch
N_KV = symbol("n_kv")  # cache rows that attention reads, the batch's own included
N_OUTPUTS = symbol("n_outputs")  # tokens whose logits are wanted


def blocks(count: Polynomial, size: int) -> Polynomial:
    """A symbol for how many blocks it takes to hold another."""
    return symbol(f"{count}/{size}")


def split_name(name: str) -> tuple[Polynomial, int]:
    """The symbol that a name counts, and the size of the blocks that it counts it in."""
    count, _, size = name.partition("/")
    return symbol(count), int(size or 1)


def terms(size: Size) -> tuple[Term, ...]:
    if isinstance(size, Polynomial):
        return size.terms
    return (((), size),) if size else ()


def _collect(loose_terms: Iterable[Term]) -> Size:
    sums: Counter[Monomial] = Counter()
    for names, n in loose_terms:
        sums[tuple(sorted(names))] += n
    kept = sorted((term for term in sums.items() if term[1]), key=lambda term: (-len(term[0]), term[0]))
    return Polynomial(tuple(kept)) if kept and kept[0][0] else sums[()]


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result *= size
    return result


def divide(size: Size, divisor: Size) -> tuple[Size, Size]:
    """Long division: `size == quotient * divisor + remainder` for all values of the symbols."""
    if isinstance(size, int) and isinstance(divisor, int):
        return divmod(size, divisor)
    lead_names, lead = terms(divisor)[0]
    quotient: Size = 0
    remainder: Size = 0
    while size != 0:
        names, n = terms(size)[0]
        if Counter(lead_names) <= Counter(names) and n // lead:
            step = _collect([(tuple((Counter(names) - Counter(lead_names)).elements()), n // lead)])
            quotient, size = quotient + step, size - step * divisor
        else:
            step = _collect([(names, n)])
            remainder, size = remainder + step, size - step
    return quotient, remainder


def at_most(size: Size, limit: Size) -> bool:
    """Whether `size <= limit` is certain. False means that it is untrue or unknown."""
    slack = terms(limit - size)
    return all(n > 0 for names, n in slack if names) and sum(n for _, n in slack) >= 0


def substitute(size: Size, values: Mapping[Polynomial, int]) -> Size:
    if isinstance(size, int):
        return size

    def value(name: str) -> Size:
        count, block = split_name(name)
        return -(-values[count] // block) if count in values else symbol(name)

    return sum(n * product(map(value, names)) for names, n in size.terms)


def magnitude(size: Size) -> int:
    """A sort key: the size when every symbol is very large."""
    return sum(n * math.prod(2**40 for _ in names) for names, n in terms(size))


def parse(text: str) -> Size:
    """The inverse of a size's `repr`. Raises ValueError."""
    if not _WRITTEN.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a size")
    factors = (term.split("*") for term in text.split(" + "))
    return sum(product(symbol(factor) if factor[0].isalpha() else int(factor) for factor in term) for term in factors)
