"""Models by name, through the real hub client and a server on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tiny
from ov_frontend import FrontendError
from ov_frontend.hub.selection import select_files

FILES = [
    *("README.md", "mmproj-m-F16.gguf", "m-BF16.gguf", "m-F16.gguf", "m.Q4_K_M.gguf", "m-Q4_0.gguf"),
    *("m-Q4_0_4_8.gguf", "m-IQ4_XS.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf", "Q8_0/m-Q8_0-00001-of-00002.gguf"),
]


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        (None, ["m.Q4_K_M.gguf"]),
        ("q4_0", ["m-Q4_0.gguf"]),
        ("F16", ["m-F16.gguf"]),
        ("m-IQ4_XS.gguf", ["m-IQ4_XS.gguf"]),
        ("Q8_0", FILES[:-3:-1]),
    ],
)
def test_a_tag_picks_one_model(tag, expected):
    assert select_files("o/m", FILES, tag) == expected


@pytest.mark.parametrize(
    ("files", "tag", "cause"),
    [
        (FILES, "Q4_K", "no Q4_K model; name one of .*m-Q4_0"),
        (["a-Q4_0.gguf", "b-Q4_0.gguf"], "Q4_0", "several Q4_0 models: a-Q4_0, b-Q4_0"),
        (["config.json", "pytorch_model.bin"], None, "no GGUF file"),
    ],
)
def test_an_unclear_choice_lists_the_options(files, tag, cause):
    with pytest.raises(FrontendError, match=cause):
        select_files("o/m", files, tag)


@pytest.fixture
def hub(write, tmp_path):
    files = {f"m-{tag}.gguf": write(tiny.reciting([*tag.encode(), tiny.EOS])).read_bytes() for tag in ("Q4_0", "Q8_0")}
    commit, requests = "a" * 40, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            listing = json.dumps({"id": "owner/m", "sha": commit, "siblings": [{"rfilename": n} for n in files]})
            routes = {f"/owner/m/resolve/{commit}/{name}": data for name, data in files.items()}
            body = (routes | {"/api/models/owner/m": listing.encode()}).get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header(*(("X-Repo-Commit", commit) if body else ("X-Error-Code", "RepoNotFound")))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}

    def run(name):
        arguments = [sys.executable, "-m", "ov_frontend", "run", name, "-p", "hi"]
        return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=120)

    yield run, requests
    server.shutdown()


def test_only_the_tagged_file_is_downloaded_and_only_once(hub):
    run, requests = hub
    assert run("owner/m:Q8_0").stdout == "Q8_0\n"
    assert {path.rpartition("/")[2] for path in requests} == {"m", "m-Q8_0.gguf"}
    requests.clear()
    assert (run("owner/m:Q8_0").stdout, requests) == ("Q8_0\n", [])


def test_an_unknown_repository_is_one_line(hub):
    result = hub[0]("owner/other")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "neither a path nor a Hugging Face model" in result.stderr
