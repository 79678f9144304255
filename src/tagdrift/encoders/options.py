"""Which encoder is asked for, and exactly which one was found."""

from dataclasses import dataclass, replace

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
STATIC = "static"


def is_static(model: str) -> bool:
    return model.partition(":")[0] == STATIC


def source_model(model: str) -> str:
    """The transformer behind an encoder: of `static:MODEL` it is MODEL, of `static` the default."""
    return (model.partition(":")[2] or DEFAULT_MODEL) if is_static(model) else model


@dataclass(frozen=True)
class EncoderOptions:
    """The `[encoder]` table of the settings."""

    model: str = DEFAULT_MODEL  # a Hugging Face name, a folder, `static` or `static:MODEL`
    max_tokens: int = 96
    prompt: str | None = None  # put before every text. Unset, the default that the model names

    def __post_init__(self) -> None:
        if self.max_tokens < 4:
            raise ValueError("max_tokens must be at least 4")

    def for_model(self, model: str) -> "EncoderOptions":
        """A prompt is one model's, and goes with it only to or from its static encoder."""
        is_same = source_model(model) == source_model(self.model)
        return replace(self, model=model, prompt=self.prompt if is_same else None)


@dataclass(frozen=True)
class Pin:
    """One encoder, for good. Vectors may be compared only if their fingerprints are equal."""

    model: str
    max_tokens: int
    revision: str | None  # the hub's commit; a folder has none
    cleaning: int  # the version of the rules that prepare its texts
    fingerprint: str
    stamp: str  # sizes and times of its files: tells cheaply that a folder has not changed
    unit_length: bool = True
    trained_through: str | None = None  # the last week of posts that tagdrift trained it on
    prompt: str | None = None  # in place of the model's default
    reading: int = 1  # the version of the code that reads its sentence-transformers files
