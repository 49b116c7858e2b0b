"""What a device's compiler would reject, in plain words and before it is asked."""

from collections.abc import Callable
from typing import NamedTuple

from ov_frontend.errors import FrontendError
from ov_translators.toolkit import ov
from ov_translators.values import length

DYNAMIC_SHAPES = "dynamic shapes (use --mode static)"


class Rule(NamedTuple):
    is_broken_by: Callable[[ov.Node], bool]
    problem: str


def _any_output(test: Callable[[ov.Output], bool]) -> Callable[[ov.Node], bool]:
    return lambda node: any(map(test, node.outputs()))


def _has_grouped_zero_points(node: ov.Node) -> bool:
    if node.get_type_name() != "Subtract" or node.input_value(0).get_node().get_type_name() != "Convert":
        return False
    codes = node.input_value(0).get_node().input_value(0)
    is_unsigned = codes.get_element_type() in (ov.Type.u4, ov.Type.u8)
    return is_unsigned and len(node.input_value(1).get_partial_shape()) > 2


def _has_dynamic_head_size(node: ov.Node) -> bool:
    return node.get_type_name() == "ScaledDotProductAttention" and length(node.input_value(0), -1) is None


_NO_BF16 = Rule(
    _any_output(lambda value: value.get_element_type() in (ov.Type.bf16, ov.Type.f64)),
    "a type that it lacks, bf16 or f64 (convert for this device, without --exact)",
)
_RULES = {
    "CPU": [],
    "GPU": [_NO_BF16, Rule(_has_dynamic_head_size, "attention whose head size is not fixed")],
    "NPU": [
        Rule(_any_output(lambda value: value.get_partial_shape().is_dynamic), DYNAMIC_SHAPES),
        Rule(_any_output(lambda value: len(value.get_partial_shape()) > 5), "tensors of a rank above 5"),
        Rule(_any_output(lambda value: value.partial_shape.is_static and 0 in value.shape), "empty tensors"),
        _NO_BF16,
        Rule(
            _has_grouped_zero_points,
            "a weight layout with a zero point for each group (convert for the NPU, without --exact)",
        ),
    ],
}


def check_accepted(model: ov.Model, kind: str) -> None:
    nodes = model.get_ordered_ops() if _RULES[kind] else []
    problems = []
    for rule in _RULES[kind]:
        if culprits := [node.friendly_name for node in nodes if rule.is_broken_by(node)]:
            more = f" and {len(culprits) - 1} more nodes" if len(culprits) > 1 else ""
            problems.append(f"{rule.problem} in {culprits[0]}{more}")
    if problems:
        raise FrontendError(f"the {kind} would reject {'; '.join(problems)}")
