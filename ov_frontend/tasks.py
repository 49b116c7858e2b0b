"""What a model is for."""

from enum import Enum

from .errors import FrontendError
from .weights.metadata import Metadata


class Task(Enum):
    """Each with the command and the function that do it."""

    GENERATE = "generates text", "run", "load"
    EMBED = "makes embeddings", "embed", "load_embedder"
    TRANSCRIBE = "transcribes speech", "transcribe", "load_transcriber"

    @classmethod
    def of(cls, metadata: Metadata) -> Task:
        tasks = {"bert": cls.EMBED, "nomic-bert": cls.EMBED, "whisper": cls.TRANSCRIBE}
        return tasks.get(metadata.text("general.architecture", ""), cls.GENERATE)

    def require(self, metadata: Metadata) -> None:
        if (own := Task.of(metadata)) is not self:
            does, command, function = own.value
            raise FrontendError(f"this model {does}; use `ov-frontend {command}`, or `{function}` in Python")
