"""What a model's folder prescribes for a text before its tokenizer sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tagdrift.neural.inputs import head


@dataclass(frozen=True)
class TextRules:
    prompt: str
    lowercase: bool
    max_tokens: int

    def apply(self, texts: Sequence[str]) -> list[str]:
        prompted = [head(self.prompt + text, self.max_tokens) for text in texts]
        return [text.lower() for text in prompted] if self.lowercase else prompted
