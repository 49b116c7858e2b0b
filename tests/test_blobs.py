"""A compiled model that the CPU plugin saved and imported is the model that it compiled."""

import _thread
import itertools
import json
import shutil

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import stepwise
from ov_frontend.devices import blob_file, target, weight_plan
from ov_frontend.devices.blobs import import_blob, write_blob
from ov_frontend.storage import digest
from ov_frontend.weights.rotation import Kernel
from ov_translators.toolkit import opset, ov
from ov_translators.values import fixed

TOKENS = tiny.tokens(12)


def start(path, **options):
    session = ov_frontend.load(path, **options)
    return session.cache_hit, stepwise(session, TOKENS, 9).tobytes()


def uncached(monkeypatch, path, **options):
    with monkeypatch.context() as patch:
        patch.setenv("OV_FRONTEND_CACHE_GB", "0")
        return start(path, **options)[1]


def blobs(cache_home):
    return list(cache_home.glob("**/compiled.bin"))


@pytest.fixture
def model(write):
    return write(tiny.Model("llama"))


@pytest.mark.parametrize("mode", ["stateful", "stateless"])
@pytest.mark.parametrize("architecture", [*tiny.ARCHITECTURES, "qwen35"])
def test_logits_equal_those_of_a_model_that_was_never_saved(write, monkeypatch, cache_home, architecture, mode):
    path = write(tiny.Model(architecture).quantise("Q4_0"))
    expected = uncached(monkeypatch, path, mode=mode)
    assert [start(path, mode=mode) for _ in range(2)] == [(False, expected), (True, expected)]
    assert len(blobs(cache_home)) == 1


@pytest.mark.parametrize("kernel", Kernel)
def test_integer_products_are_saved_whole(write, monkeypatch, cache_home, kernel):
    """Without VNNI the MatMul saturates, but alike in both."""
    monkeypatch.setattr(weight_plan, "MIN_ROTATED", dict.fromkeys(Kernel, 1))
    monkeypatch.setattr(target, "integer_kernel", lambda: kernel)
    path = write(tiny.Model("qwen3", tied=True).quantise("Q4_0"))
    expected = uncached(monkeypatch, path)
    assert [start(path) for _ in range(2)] == [(False, expected), (True, expected)]
    assert len(blobs(cache_home)) == 1


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("type", ["F16", "BF16", "Q8_0", "Q4_0", "Q5_1"])
def test_a_blob_holds_each_weight_once(write, monkeypatch, cache_home, type, exact):
    path = write(tiny.Model("llama", layers=1, width=512, ff=1024).quantise(type))
    expected = uncached(monkeypatch, path, exact=exact)
    assert [start(path, exact=exact) for _ in range(2)] == [(False, expected), (True, expected)]
    assert blobs(cache_home)[0].stat().st_size < 1.8 * path.stat().st_size


def test_a_weight_that_the_plugin_converts_is_saved_converted(tmp_path):
    weights = np.arange(12, dtype=np.float16).reshape(3, 4)

    def make_model(store):
        kept, x = store([weights], "f16", [3, 4]), opset.parameter([3, 4], ov.Type.f32)
        return ov.Model([opset.maximum(x, opset.convert(kept(), ov.Type.f32))], [x])

    write_blob(make_model, {}, tmp_path / "blob")
    compiled, _mapped = import_blob(tmp_path / "blob", {})
    assert (compiled(np.full((3, 4), 5, np.float32))[0] == np.maximum(weights, 5)).all()


@pytest.mark.parametrize("n_writes", [0, 10, 25])
def test_a_write_that_fails_once_leaves_no_blob(model, monkeypatch, cache_home, caplog, n_writes):
    class Faltering(blob_file._Forwarding):
        def __init__(self, file):
            super().__init__(file)
            calls = itertools.count()
            self.write = lambda data: 0 if next(calls) == n_writes else file.write(data)

    monkeypatch.setattr(blob_file, "_Forwarding", Faltering)
    assert start(model) == (False, uncached(monkeypatch, model))
    assert "not cached" in caplog.text and not blobs(cache_home)


def interrupting_once(call):
    calls = itertools.count()

    def interrupt_and_call(*arguments):
        if not next(calls):
            _thread.interrupt_main()
        return call(*arguments)

    return interrupt_and_call


def test_an_interrupt_while_a_blob_is_written_stops_the_start(model, monkeypatch, cache_home):
    class Interrupted(blob_file._Forwarding):
        def __init__(self, file):
            super().__init__(file)
            self.write = interrupting_once(file.write)

    monkeypatch.setattr(blob_file, "_Forwarding", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        start(model)
    assert not blobs(cache_home)


def test_an_interrupt_while_a_blob_is_read_stops_the_start_and_keeps_it(model, monkeypatch):
    _, first = start(model)
    monkeypatch.setattr("ov_frontend.devices.blobs.fixed", interrupting_once(fixed))
    with pytest.raises(KeyboardInterrupt):
        start(model)
    assert start(model) == (True, first)


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_model_whose_blob_cannot_be_read_is_cached_as_ir(write, monkeypatch, cache_home, is_foreseen):
    path = write(tiny.Model("qwen3moe").quantise("Q4_0"))
    expected = uncached(monkeypatch, path)
    if is_foreseen:
        monkeypatch.delattr("ov_frontend.devices.compiler.write_blob")
    else:
        monkeypatch.setattr("ov_frontend.cached.suits_blob", lambda graph: True)
    assert [start(path) for _ in range(2)] == [(False, expected), (True, expected)]
    assert not blobs(cache_home)


def test_a_second_start_compiles_nothing_and_takes_any_number_of_threads(model, monkeypatch):
    ov_frontend.load(model, threads=2)
    monkeypatch.delattr(ov.Core, "compile_model")
    monkeypatch.delattr(ov.Core.__base__, "compile_model")
    session = ov_frontend.load(model, threads=1)
    assert session.cache_hit
    assert session._sequences._runner._compiled.model.get_property("INFERENCE_NUM_THREADS") == 1


@pytest.mark.parametrize("n_ctx", [None, 64])
def test_an_evicted_blob_is_made_again(model, cache_home, n_ctx):
    _, first = start(model, n_ctx=n_ctx)
    shutil.rmtree(blobs(cache_home)[0].parent)
    assert [start(model, n_ctx=n_ctx) for _ in range(2)] == [(False, first), (True, first)]


def test_an_intact_blob_that_the_plugin_refuses_is_replaced(model, cache_home):
    _, first = start(model)
    (blob,) = blobs(cache_home)
    blob.unlink()
    blob.write_bytes(b"from another processor\n" * 10)
    blob.with_name("seal.json").write_text(json.dumps({blob.name: digest([blob])}))
    assert [start(model) for _ in range(2)] == [(False, first), (True, first)]
    assert len(blobs(cache_home)) == 1
