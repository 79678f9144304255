"""What each stage records about its result. A result exists once its manifest does."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from tagdrift.adaptation.options import Method as AdaptMethod
from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.evaluation.estimates import Gain
from tagdrift.predictors.options import Baseline
from tagdrift.weeks import Week

Counts = dict[str, int]


class Manifest(BaseModel, frozen=True, extra="allow"):
    """The part that every kind has, which is all that sweeping and backup need to know."""

    fingerprint: str  # of the inputs and settings that it was made from
    files: dict[str, str] = {}  # role -> name, in the manifest's own folder
    weeks: list[Week] = []  # the weeks whose posts went into it
    on_erase: Literal["rewrite", "refit", "drop"] = "rewrite"
    built_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    flow_run: str | None = None


class Pinned(Manifest, frozen=True):
    pin: Pin


class Listed(BaseModel, frozen=True):
    """The ids that a list has in one group: a week or, for ids that tell none, a platform."""

    rows: int
    outcomes: Counts = {}  # of distinct ids
    answers: str | None = None  # the fingerprint of the answers that they were joined with


class Hydrated(Manifest, frozen=True):
    """One file's rows. The roles of `files` are weeks, and `ids_role`s if it is a list of ids."""

    source: str  # the entry of the settings that led to the file
    path: str
    rows_read: int
    retained: int  # rows of earlier readings that the file no longer holds
    kept: dict[Week, int]
    dropped: dict[Week, Counts]
    dropped_earlier: dict[Week, Counts] = {}  # of weeks that only earlier readings had rows in
    dropped_undated: Counts
    first_bad_lines: dict[str, list[int]]
    listed: dict[str, Listed] = {}  # by group
    unlisted: Counts = {}  # a list's rows that hold no id


class Parts(Manifest, frozen=True):
    """A table that grows. The roles of `files` are 0, 1 and so on, oldest first."""

    fingerprint: str = ""
    rows: list[int] = []  # of each part


class Spool(Parts, frozen=True):
    """What the collector has saved and no run has taken in, and where it is in the stream."""

    saves: int = 0
    stream: str | None = None
    cursor: int | None = None
    heard_at: datetime | None = None


class Spending(Manifest, frozen=True):
    dollars: Decimal


class Filtered(Manifest, frozen=True):
    rows_in: int
    dropped: Counts
    posts: int
    hashtags: int
    by_id_alone: bool = True  # as format 1 told duplicates, which may have cost distinct posts


class Encoded(Manifest, frozen=True):
    """Vectors with the hashes of their texts: in parts while under way, then one in post order."""

    encoded: int = 0  # the other vectors were found already made


class Indexed(Manifest, frozen=True):
    """Shards, with the posts and vectors that they number: all that serving a week takes."""

    pin: Pin
    posts: int
    shards: int


def digests_of(window: Mapping[Week, Indexed]) -> dict[Week, str]:
    return {week: digest(indexed.files) for week, indexed in window.items()}


class Windowed(Manifest, frozen=True):
    """Made from a window of weeks that ends with its own."""

    on_erase: Literal["refit"] = "refit"
    settings: str  # a digest of the settings alone, which tells today's results from older ones
    # For the learned ranker, whose long window pruning may shorten: a digest of each week's shards.
    inputs: dict[Week, str] = {}


class Ranked(Windowed, frozen=True):
    """The ranker's weights. There is no file if its weeks held too little to learn from."""

    version: int


class Scored(Windowed, frozen=True):
    method: str
    encoder: str | None = None
    parameters: dict[str, str | int | float]
    metrics: dict[str, float]
    metrics_version: int = 1
    calibration: list[tuple[float, float, int]] = []  # mean score, share used, suggestions
    outlives_posts: bool = False  # made on request, by a model that an erasure has since reached


class Fitted(Manifest, frozen=True):
    """What a model and a checkpoint on the way to it have in common."""

    on_erase: Literal["refit", "drop"] = "drop"
    inputs: str  # a digest of its weeks' posts, which tells when they have changed
    is_encoder: bool = False  # frozen: it outlives the posts that it was trained on


class Checkpoint(Fitted, frozen=True):
    base: str  # the fingerprint of the model that training started from
    parameters: dict[str, str | int | float] = {}  # they name that model, for an erasure


class Trained(Fitted, frozen=True):
    method: Baseline | AdaptMethod
    parameters: dict[str, str | int | float]
    held_out: float  # the share of its weeks' posts that was kept from it
    posts: int = 0  # trained on
    device: str = "cpu"
    base_revision: str | None = None
    validation_posts: int = 0
    loss_curve: list[tuple[int, float]] = []  # step, mean training loss since the last point
    validation_curve: list[tuple[int, float]] = []  # step, recall@5
    best_step: int | None = None


class Adapted(Trained, frozen=True):
    """Its `posts` are the examples that it saw, and its validation is a log-likelihood."""

    is_encoder: bool = True
    held_out: float = 0
    perplexity: dict[str, Gain] = {}  # by the kind of held-out text
    dating: dict[str, float] = {}


class HashtagChange(BaseModel, frozen=True):
    """A row of a ranking by `change`."""

    word: str
    status: str
    score: float | None
    p_value: float | None
    earlier: int
    later: int


class Trends(Manifest, frozen=True):
    on_erase: Literal["refit"] = "refit"
    turnover: Counts
    rising: list[tuple[str, float, float]]  # hashtag, share of posts, share before
    changes: list[HashtagChange] = []  # the leading ones that moved, were born and died


class Pruned(Manifest, frozen=True):
    """Marks a week whose posts are gone for good, and keeps its funnel and its `marks`."""

    rows_in: int
    dropped: Counts
    posts: int


class Request(BaseModel, frozen=True):
    """An erasure that is not finished, and what it has found so far."""

    origin: str
    queued_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    allow_costly: bool = False  # whether neural models may be deleted
    lazily: bool = False  # whether weeks that are not served may be left without shards
    weeks: list[Week] = []
    posts: int = 0
    stores: Counts = {}
    vectors: int = 0  # that those weeks had before
    source_files: list[str] = []
    removed: list[str] = []


class Entries(Manifest, frozen=True):
    """The ledger. Its `entries` are the keyed hashes, and its `spare` is a copy of them."""

    fingerprint: str = ""
    key_digest: str | None = None  # of the key that made them
    pending: dict[str, Request] = {}
    incomplete: dict[str, Request] = {}
    hidden_weeks: dict[Week, str] = {}  # changes whenever a post of the week is hidden or shown
    backups: list[str] = []


HYDRATE = "hydrate"
LEDGER = "ledger"
PRUNED = "pruned"
FILTER = "filter"
TRENDS = "trends"
MODEL = "model"
CHECKPOINT = "checkpoint"
ANSWERS = "answers"
SPENDING = "spending"
SPOOL = "spool"
REMOVALS = "removals"


def ids_role(group: str) -> str:
    return f"ids.{group}"


def encode_name(encoder: str) -> str:
    return f"encode.{encoder}"


def index_name(encoder: str) -> str:
    return f"index.{encoder}"


def ranker_name(encoder: str) -> str:
    return f"ranker.{encoder}"


def score_name(method: str) -> str:
    return f"score.{method}"
