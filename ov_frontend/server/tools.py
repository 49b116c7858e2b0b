"""Tool calls in ChatML's `<tool_call>` tags: as JSON, or as the XML of Qwen3-Coder and Qwen3.5."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ov_frontend.errors import FrontendError
from ov_frontend.runtime.grammar import json_rule

from .requests import Function

OPEN, CLOSE = "<tool_call>", "</tool_call>"
Call = tuple[str, dict[str, Any]]
_END_OF_VALUE = "\n</parameter>\n"
_INSTRUCTIONS = f"""You can call these functions:
%s
To call one, write:
{OPEN}
{{"name": NAME, "arguments": ARGUMENTS}}
{CLOSE}"""


class Tools:
    def __init__(self, functions: Sequence[Function], template: str) -> None:
        self._functions = {function.name: function for function in functions}
        self._is_native, self._is_xml = OPEN in template, "<function=" in template
        self._shows_calls = "tool_calls" in template
        if "<arg_key>" in template or not (self._is_native or ("<|im_start|>" in template and "tools" not in template)):
            raise FrontendError(
                f"tools need a ChatML template, or one that calls them in {OPEN} tags; this model's is neither"
            )
        self.definitions = [{"type": "function", "function": f.model_dump(exclude_none=True)} for f in functions]

    def explained(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A template that knows nothing of tools gets them, their calls and their results as text."""
        if not (self._is_native and self._shows_calls):
            messages = list(map(_as_text, messages))
        if self._is_native or not self.definitions:
            return messages
        opening = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
        opening.append(_INSTRUCTIONS % "\n".join(_dumps(tool["function"]) for tool in self.definitions))
        return [{"role": "system", "content": "\n\n".join(opening)}, *messages]

    def grammar(self, names: Sequence[str], is_parallel: bool, otherwise: str | None) -> str:
        """`otherwise` is the rule for a reply with no call, or "" for free text, which may also come before one."""
        if unknown := set(names) - set(self._functions):
            raise FrontendError(f"tool_choice names {unknown.pop()}, which is not among the tools")
        calls = "call" + f' ("\\n{OPEN}" call)*' * is_parallel
        start = {None: f'"{OPEN}" {calls}', "": f"TEXT | lead {calls}"}.get(
            otherwise, f'"{OPEN}" {calls} | {otherwise}'
        )
        bodies = map(self._xml_rule if self._is_xml else self._json_rule, map(self._functions.__getitem__, names))
        rules = [f"start: {start}", f'call: "\\n" ({" | ".join(bodies)}) "\\n{CLOSE}"', "TEXT: /(.|\\n)*/"]
        return "\n".join([*rules, f'lead[lazy]: TEXT "{OPEN}"', f"words[lazy]: TEXT {_dumps(_END_OF_VALUE)}"])

    def calls(self, text: str) -> Iterator[Call]:
        """Those that are whole, in text that starts with the first."""
        with suppress(ValueError):
            while text:
                call, text = (self._read_xml if self._is_xml else _read_json)(text.lstrip().removeprefix(OPEN).lstrip())
                text = text.lstrip().removeprefix(CLOSE)
                yield call

    def _json_rule(self, function: Function) -> str:
        opening = f'{{"name": {_dumps(function.name)}, "arguments": '
        closed = {"additionalProperties": False} if "properties" in function.parameters else {}
        return f'{_dumps(opening)} {json_rule({**closed, **function.parameters, "type": "object"})} "}}"'

    def _xml_rule(self, function: Function) -> str:
        schema, parts = function.parameters, [_dumps(f"<function={function.name}>\n")]
        shared: dict[str, Any] = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        for name, own in _properties(function).items():
            if "\n" in name or ">" in name:
                raise FrontendError(f"this model cannot write the parameter name {name!r}")
            value = f"{json_rule({**shared, **own})} {_dumps(_END_OF_VALUE)}"
            if own.get("type") == "string":  # which has no quotes
                choices = [_dumps(f"{choice}{_END_OF_VALUE}") for choice in own.get("enum", [])]
                value = f"({' | '.join(choices)})" if choices else "words"
            opening = _dumps(f"<parameter={name}>\n")
            parts.append(f"({opening} {value}){'' if name in schema.get('required', []) else '?'}")
        return " ".join([*parts, '"</function>"'])

    def _read_xml(self, text: str) -> tuple[Call, str]:
        call = re.match(
            rf"<function=([^>]+)>\n((?><parameter=[^>]*>\n.*?{_END_OF_VALUE})*)</function>", text, re.DOTALL
        )
        if not call:
            raise ValueError
        properties = _properties(self._functions[call[1]])
        values = re.findall(rf"<parameter=([^>]*)>\n(.*?){_END_OF_VALUE}", call[2], re.DOTALL)
        arguments = {key: x if properties[key].get("type") == "string" else json.loads(x) for key, x in values}
        return (call[1], arguments), text[call.end() :]


def _properties(function: Function) -> Mapping[str, Mapping[str, Any]]:
    properties, required = function.parameters.get("properties", {}), function.parameters.get("required", [])
    is_valid = isinstance(properties, dict) and isinstance(required, list)
    if not (is_valid and all(isinstance(x, dict) and isinstance(x.get("enum", []), list) for x in properties.values())):
        raise FrontendError(f"the parameters of {function.name} are not the JSON schema of an object")
    return dict(properties)


def _read_json(text: str) -> tuple[Call, str]:
    call, end = json.JSONDecoder().raw_decode(text)
    return (call["name"], call["arguments"]), text[end:]


def _as_text(message: dict[str, Any]) -> dict[str, Any]:
    if message["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"}
    calls = (f"{OPEN}\n{_dumps(call['function'])}\n{CLOSE}" for call in message.get("tool_calls", ()))
    return {"role": message["role"], "content": "\n".join(filter(None, [message["content"], *calls]))}


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
