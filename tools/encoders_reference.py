"""The reference models' part in check_encoders.py, in an environment that has torch and transformers.

Usage: encoders_reference.py FOLDER. It reads job.json and the samples there, and writes answer.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers


def embeddings(name: str, texts: list[str]) -> list[list[float]]:
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    return [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).tolist() for text in texts]


def transcripts(name: str, paths: list[Path]) -> list[dict[str, str]]:
    processor = transformers.WhisperProcessor.from_pretrained(name)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    answers = []
    for samples in map(np.load, paths):
        is_long = len(samples) > processor.feature_extractor.n_samples
        whole = {"truncation": False, "padding": "longest", "return_attention_mask": True} if is_long else {}
        inputs = processor(samples, sampling_rate=16000, return_tensors="pt", **whole)
        language = processor.decode(model.detect_language(inputs.input_features[..., :3000])).strip("<|>")
        tokens = model.generate(**inputs, return_timestamps=is_long)[0]
        text = processor.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        answers.append({"language": language, "text": text})
    return answers


def main() -> None:
    folder = Path(sys.argv[1])
    job = json.loads((folder / "job.json").read_bytes())
    with torch.no_grad():
        answer = {
            "embeddings": embeddings(job["embedder"], job["texts"]),
            "transcripts": transcripts(job["transcriber"], sorted(folder.glob("*.npy"))),
            "suppressed": transformers.GenerationConfig.from_pretrained(job["transcriber"]).suppress_tokens,
        }
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
