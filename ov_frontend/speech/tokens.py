"""Whisper's vocabulary, and its rules for which token may come next."""

from collections.abc import Sequence

import numpy as np

from ov_frontend.errors import FrontendError
from ov_frontend.runtime.runner import Logits
from ov_frontend.text.spelling import Spelling, in_byte_level
from ov_frontend.weights.metadata import Metadata

_LANGUAGES = (
    "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg lt la mi ml "
    "cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg sd gu am "
    "yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue"
)
N_TIMESTAMPS = 1501  # 0 to 30 s
N_VOCAB = range(51864, 51867)  # English, then 99 languages, then 100
_LATEST_START = 50  # the first timestamp is within a second
_ANNOTATIONS = (
    '" # ( ) * + / : ; < = > @ [ \\ ] ^ _ ` { | } ~ 「 」 『 』 '
    "<< >> <<< >>> -- --- -( -[ (' (\" (( )) ((( ))) [[ ]] {{ }} ♪♪ ♪♪♪"
)
_NOTES = "♩♪♫♬♭♮♯"


class SpeechTokens:
    """After the text come: end, start, the languages, six markers, and the timestamps."""

    def __init__(self, metadata: Metadata, n_vocab: int) -> None:
        self.is_multilingual = n_vocab > N_VOCAB.start
        self.first_time = n_vocab - N_TIMESTAMPS
        self.translate, self.transcribe, _, _, self.no_speech, self.no_times = range(
            self.first_time - 6, self.first_time
        )
        self.end = 50256 + self.is_multilingual
        self.start = self.end + 1
        self._texts = metadata.texts("tokenizer.ggml.tokens")[: self.end]
        if n_vocab not in N_VOCAB or len(self._texts) < self.end:
            raise FrontendError(f"the model has {n_vocab} tokens, which is not one of Whisper's vocabularies")
        self.languages = dict(zip(_LANGUAGES.split(), range(self.start + 1, self.translate), strict=False))
        ids = {text: i for i, text in enumerate(self._texts)}
        symbols = [" -", " '", *(space + symbol for symbol in _ANNOTATIONS.split() for space in ("", " "))]
        notes = [in_byte_level((space + note).encode()) for note in _NOTES for space in ("", " ")]
        starts = [next((note[:n] for n in (4, 3, 2) if note[:n] in ids), "") for note in notes]
        self.annotations = sorted(
            {ids[text] for text in (*(in_byte_level(s.encode()) for s in symbols), *starts) if text in ids}
        )
        self._blanks = [self.end, ids.get(in_byte_level(b" "), self.end)]

    def text(self, tokens: Sequence[int]) -> str:
        pieces = (Spelling.BYTE_LEVEL.to_bytes(self._texts[token]) for token in tokens if token < self.end)
        return b"".join(pieces).decode(errors="replace")

    def allowed(self, logits: Logits, so_far: Sequence[int], has_times: bool) -> Logits:
        logits = logits.copy()
        logits[self.annotations] = logits[self.start : self.first_time if has_times else None] = -np.inf
        if not so_far:
            logits[self._blanks] = -np.inf
        if has_times:
            self._order_times(logits, so_far)
        return logits

    def _order_times(self, logits: Logits, so_far: Sequence[int]) -> None:
        """Each text stands between two times, which never go back."""
        others, times = logits[: self.first_time], logits[self.first_time :]
        if not so_far:
            others[:] = times[_LATEST_START + 1 :] = -np.inf
            return
        is_time = [True, *(token >= self.first_time for token in so_far)]
        has_just_closed = is_time[-1] and not is_time[-2]
        if has_just_closed:
            others[: self.end] = -np.inf
        elif is_time[-1]:
            times[:] = -np.inf
        times[: max(so_far) - self.first_time + (not has_just_closed)] = -np.inf
        if np.logaddexp.reduce(times) > others.max():  # a time is likelier than any one word
            others[:] = -np.inf
