import pytest
from hypothesis import settings

import ov_translators.toolkit  # noqa: F401 (before anything else can start OpenVINO's telemetry)
import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    for variable in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(folder))
    monkeypatch.delenv("OV_FRONTEND_CACHE_GB", raising=False)
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes a tiny model to a new file."""
    return lambda model: model.write(tmp_path / f"model{len(list(tmp_path.iterdir()))}.gguf")


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory):
    """Random weights, a vocabulary and a chat template."""
    return tiny.Model("qwen3", vocabulary=tiny.chat_vocabulary()).write(tmp_path_factory.mktemp("chat") / "chat.gguf")
