"""From texts to token ids, as the model's own folder prescribes."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers

from tagdrift.encoders.pooling import read_config
from tagdrift.errors import ModelError
from tagdrift.neural.inputs import head
from tagdrift.neural.pretrained import load_tokenizer, token_ids, token_limit


class TextTokenizer:
    def __init__(self, folder: Path, model: Any, max_tokens: int) -> None:
        self._tokenizer = load_tokenizer(folder)
        self.pad_id: int = self._tokenizer.pad_token_id or 0
        text = read_config(folder / "sentence_bert_config.json")
        self._lower = bool(text.get("do_lower_case"))
        self._limit = token_limit(self._tokenizer, model, max_tokens, text.get("max_seq_length"))
        prompts = read_config(folder / "config_sentence_transformers.json")
        self._prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")
        self._turn = threading.Lock()  # transformers' own call changes settings as it goes
        self._compiled: Tokenizer | None = getattr(self._tokenizer, "backend_tokenizer", None)
        if self._compiled:
            self._compiled.no_padding()
            self._compiled.enable_truncation(self._limit, direction=self._tokenizer.truncation_side)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        prompted = [head(self._prompt + text, self._limit) for text in texts]
        cased = [text.lower() for text in prompted] if self._lower else prompted
        if self._compiled:  # on every core, with no offsets and outside Python's lock
            return [encoding.ids for encoding in self._compiled.encode_batch_fast(cased)]
        with self._turn:
            return token_ids(self._tokenizer, cased, self._limit)

    def standalone(self) -> Tokenizer:
        """A copy that works without transformers, and cuts no text."""
        if not self._compiled:
            raise ModelError(
                "The model has a tokenizer that only transformers can run.",
                "Choose one that has a tokenizer.json.",
            )
        copy: Tokenizer = Tokenizer.from_str(self._compiled.to_str())
        copy.no_truncation()
        if self._lower:
            steps = [normalizers.Lowercase(), copy.normalizer]
            copy.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return copy
