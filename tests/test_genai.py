"""Stateful exports in OpenVINO GenAI."""

import numpy as np
import openvino_genai as genai
import pytest

import ov_frontend
import tiny
from harness import exported
from llama_reference import Llama
from ov_translators.toolkit import ov
from test_tokenizer import TEXTS, byte_pairs, sentence_pieces

PROMPTS = ["hi", "a prompt that is well beyond Gemma's window"]
IN_F32 = {"INFERENCE_PRECISION_HINT": "f32"}  # a folder cannot ask for this, and some processors default to bf16


def pipeline(folder, is_paged, **properties):
    # With a scheduler, GenAI raises an error if it cannot use PagedAttention.
    options = {"scheduler_config": genai.SchedulerConfig()} if is_paged else {"ATTENTION_BACKEND": "SDPA"}
    return genai.LLMPipeline(str(folder), "CPU", **options, **properties)


@pytest.mark.parametrize("is_paged", [True, False])
@pytest.mark.parametrize("architecture", [*tiny.ARCHITECTURES, "qwen3moe", "qwen3vl"])
def test_greedy_text_is_ours_alone_and_in_a_batch(write, architecture, is_paged):
    model = tiny.Model(architecture, vocabulary=tiny.chat_vocabulary(), fused=architecture == "phi3")
    model.tensors["token_embd.weight"] /= 30  # or the last token alone decides the next
    model.tensors["output.weight"][128:256] = 0  # the two replace broken characters differently
    folder = exported(write(model), "--exact")
    session, theirs = ov_frontend.load(folder), pipeline(folder, is_paged, **IN_F32)
    ours = ["".join(session.generate(prompt, temperature=0, max_tokens=20)) for prompt in PROMPTS]
    assert all(ours) and ours[0] != ours[1]
    assert [str(theirs.generate(prompt, max_new_tokens=20)) for prompt in PROMPTS] == ours
    assert theirs.generate(PROMPTS, max_new_tokens=20).texts == ours


def test_a_hybrid_runs_one_prompt_at_a_time(write):
    model = tiny.Model("qwen35", vocabulary=tiny.chat_vocabulary())
    model.tensors["output.weight"][128:256] = 0
    folder = exported(write(model), "--exact")
    ours = ["".join(ov_frontend.load(folder).generate(prompt, temperature=0, max_tokens=20)) for prompt in PROMPTS]
    theirs = genai.LLMPipeline(str(folder), "CPU", **IN_F32)
    assert [str(theirs.generate(prompt, max_new_tokens=20)) for prompt in PROMPTS] == ours
    with pytest.raises(RuntimeError):
        theirs.generate(PROMPTS, max_new_tokens=20)


def test_it_stops_at_an_end_of_turn_that_is_not_eos(write):
    folder = exported(write(tiny.reciting([*"é世".encode(), tiny.IM_END])))
    assert str(pipeline(folder, is_paged=True).generate("hi", max_new_tokens=20)) == "é世"


@pytest.mark.parametrize(
    "keys",
    [*(byte_pairs(pre=name) for name in ("smollm", "qwen2", "gpt-4o", "falcon")), sentence_pieces(distinct=True)],
)
def test_the_tokenizer_ir_gives_llama_cpps_ids(write, keys):
    path = write(tiny.Model("llama", layers=1, vocabulary={f"tokenizer.ggml.{k}": v for k, v in keys.items()}))
    tokenizer, llama = genai.Tokenizer(str(exported(path))), Llama(path)
    for text in filter(None, TEXTS):
        ids = llama.tokenize(text, add_special=True, parse_special=True)
        assert tokenizer.encode(text).input_ids.data[0].tolist() == ids, ascii(text)
        assert tokenizer.decode(ov.Tensor(np.array([ids]))) == [b"".join(map(llama.piece, ids)).decode()]
