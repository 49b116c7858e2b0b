from hypothesis import given
from hypothesis import strategies as st

from ov_frontend.cgraph import N_KV, N_TOKENS
from ov_frontend.cgraph.sizes import at_most, divide, substitute

coefficients = st.tuples(*[st.integers(-6, 6)] * 5)
symbol_values = st.integers(1, 50)


def formula(c, t=N_TOKENS, kv=N_KV):
    return c[0] + c[1] * t + kv * c[2] - t * kv * c[3] + c[4] * t * t


@given(coefficients, coefficients, symbol_values, symbol_values)
def test_arithmetic_agrees_with_integers(a, b, t, kv):
    size = formula(a) * formula(b) - formula(b)
    assert substitute(size, {N_TOKENS: t, N_KV: kv}) == formula(a, t, kv) * formula(b, t, kv) - formula(b, t, kv)


@given(coefficients, coefficients.filter(any))
def test_division_loses_nothing_and_undoes_multiplication(a, b):
    quotient, remainder = divide(formula(a), formula(b))
    assert quotient * formula(b) + remainder == formula(a)
    assert divide(formula(a) * formula(b), formula(b)) == (formula(a), 0)


@given(coefficients, coefficients, symbol_values, symbol_values)
def test_a_proven_bound_holds(a, b, t, kv):
    assert not at_most(formula(a), formula(b)) or formula(a, t, kv) <= formula(b, t, kv)


def test_simple_bounds_are_proven():
    assert at_most(3, 3 * N_TOKENS) and at_most(N_TOKENS, N_TOKENS + 3)
    assert not at_most(N_TOKENS, N_KV)


def test_a_size_without_symbols_is_an_int():
    assert type(N_TOKENS + 2 - N_TOKENS) is int
