"""Which tokens are special and which end a reply. Files are often wrong on both, so llama.cpp goes by their text."""

from collections.abc import Callable
from dataclasses import dataclass

from gguf import TokenType

from ov_frontend.weights.metadata import Metadata

_END_OF_TURN = {
    *("</s>", "<eos>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<|end|>", "<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot|>", "<|eot_id|>", "<|eom_id|>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|tool_response>", "<|ifm|im_end|>", "[e~["),
    "<｜end▁of▁sentence｜>",
}
_FLINT_END_OF_TURN = {"<|user|>", "<|observation|>"}
# By the keys that can name a token: its spellings, for a file that has none of those keys.
_INFILL_PARTS = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <|code_prefix|> <|prefix|> "
    "<|plamo:fim_prefix|> ▁<PRE> <PRE>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <|code_suffix|> <|suffix|> "
    "<|plamo:fim_suffix|> ▁<SUF> <SUF>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <|code_middle|> <|middle|> "
    "<|plamo:fim_middle|> ▁<MID> <MID>",
}
_INFILL_ENDS = {
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <reponame> <REPO>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_HARMONY_HEADERS = {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"}  # shown, to tell channels apart
_BEAM_TOOL_CALL = '<rfl:parameter name="'
_KEEP_FOLLOWING_SPACE = {"<unk>", "<s>", "<|endoftext|>"}  # of Phi-3's special tokens
_MASK_TAKES_SPACES = {"jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert", "nomic-bert-moe", "jina-bert-v3"}


@dataclass(frozen=True)
class Special:
    """A token that is matched whole, before the text around it is split."""

    id: int
    is_control: bool  # matched only on request
    swallows_spaces_before: bool
    swallows_spaces_after: bool


def settle_roles(
    tokens: list[str], declared_id: Callable[[str], int | None], pre_name: str
) -> tuple[frozenset[int], dict[int, TokenType]]:
    """The tokens that end a reply, and the types that overrule the file's."""
    ids = dict(zip(tokens, range(len(tokens)), strict=True))
    named_ends = ids.keys() & (_END_OF_TURN | _FLINT_END_OF_TURN if pre_name == "flint" else _END_OF_TURN)
    types = {ids[token]: TokenType.CONTROL for token in named_ends}
    ends = {*types, *map(declared_id, ("eos", "eot", "eom"))}
    for keys, spellings in (_INFILL_PARTS | _INFILL_ENDS).items():
        found = next((i for i in map(declared_id, keys.split()) if i is not None), None)
        if found is None and (present := [ids[token] for token in spellings.split() if token in ids]):
            found = present[0]
            types[found] = TokenType.CONTROL
        if keys in _INFILL_ENDS:
            ends.add(found)
    types |= {ids[token]: TokenType.USER_DEFINED for token in ids.keys() & _HARMONY_HEADERS}

    false_ends = {}
    if named_ends & {"<|call|>", "<|calls|>"} and named_ends & {"<|return|>", "<|flush|>"}:
        false_ends["<|end|>"] = TokenType.USER_DEFINED  # gpt-oss and Solar go on to another channel
    if "<|tool_response>" in ids or _BEAM_TOOL_CALL in ids or ids.get("<|plamo:eos|>", -1) in ends:
        false_ends["</s>"] = TokenType.NORMAL  # the HTML tag
    for token in false_ends.keys() & named_ends:
        types[ids[token]] = false_ends[token]
        ends.remove(ids[token])
    return frozenset(i for i in ends if i is not None), types


def find_specials(tokens: list[str], types: list[int], metadata: Metadata) -> dict[str, Special]:
    """Longest first."""
    name = metadata.text("general.name", "").lower()
    is_phi3 = "phi-3" in name or "phi3" in name
    mask = "[MASK]" if "modern-bert" in name else None
    if {metadata.text("tokenizer.ggml.pre", ""), metadata.text("general.architecture", "")} & _MASK_TAKES_SPACES:
        mask = "<mask>"

    def special(i: int) -> Special:
        swallows_after = is_phi3 and tokens[i] not in _KEEP_FOLLOWING_SPACE
        return Special(i, types[i] != TokenType.USER_DEFINED, tokens[i] == mask, swallows_after)

    kinds = {int(TokenType.CONTROL), int(TokenType.UNKNOWN), int(TokenType.USER_DEFINED)}
    ids = sorted((i for i, kind in enumerate(types) if kind in kinds), key=lambda i: -len(tokens[i].encode()))
    return {tokens[i]: special(i) for i in ids}
