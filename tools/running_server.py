"""`serve` in a process of its own, for the tests and the tools."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import openai


@contextmanager
def running_server(*arguments: object, api_key: str = "none") -> Iterator[tuple[openai.OpenAI, subprocess.Popen]]:
    command = [sys.executable, "-m", "ov_frontend", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = []
            while not (line := server.stderr.readline()).startswith("Serving"):
                lines.append(line)
                if not line:
                    raise RuntimeError("".join(lines))
            with openai.OpenAI(base_url=line.split()[-1], api_key=api_key, max_retries=0) as client:
                yield client, server
        finally:
            server.terminate()
        if complaints := server.stderr.read():
            raise RuntimeError(complaints)
