"""A week's vectors for the study: those already served, or another encoder's, made once."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tagdrift.digests import digest
from tagdrift.encoders.interface import load_encoder
from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import without_unit_length
from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.pipeline.pins import new_pin, pin_encoder, saved_pin
from tagdrift.pipeline.stages.encode import ENCODE, encoding_seconds
from tagdrift.pipeline.stages.filter import posts_in
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.progress import progress_bar
from tagdrift.research.study.design import Study
from tagdrift.research.study.options import NEURAL_METHODS
from tagdrift.research.study.recipe import SERVED
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import InputsChanged, Writer
from tagdrift.storage.tables import load_vectors
from tagdrift.weeks import Week


class StudyVectors(Manifest, frozen=True):
    """A week under an encoder that is compared and never served. It is in the week's store."""

    on_erase: Literal["drop"] = "drop"


class WeekVectors:
    def __init__(self, study: Study, encoder: str) -> None:
        self._study, self._encoder = study, encoder
        self._name = f"study-vectors.{digest(study.preset, encoder)}"
        self._pin: Pin | None = None

    def of(self, *weeks: Week) -> NDArray[np.float16]:
        """A row for each of those weeks' posts, in order."""
        store_of = self._study.workspace.week
        return np.concatenate([load_vectors(store_of(week), self._made(week)) for week in weeks])

    def seconds(self, *weeks: Week) -> float | None:
        """What encoding them cost."""
        if self._encoder != SERVED:
            return sum(self._made(week).seconds for week in weeks)
        per_post = encoding_seconds(self._study.state, self._study.weeks)
        return per_post and per_post * posts_in(self._study.state, weeks)

    def _made(self, week: Week) -> Manifest:
        study = self._study
        if self._encoder == SERVED:
            encoded = ENCODE.result(study.state, week)
            if not encoded or ENCODE.is_stale(study.state, week):
                raise WorkspaceError(f"{week} is not encoded.", "Run `tagdrift run` first.")
            return encoded
        if not (kept := self._kept(week)):
            self._encode(week)
            kept = self._kept(week)
        if not kept:
            raise InputsChanged
        return kept

    def _kept(self, week: Week) -> StudyVectors | None:
        store = self._study.workspace.week(week)
        found = store.read(self._name, StudyVectors)
        is_current = found and found.fingerprint == self._wanted(self._study, week)
        return found if found and is_current and store.holds(found) else None

    def _encode(self, week: Week) -> None:
        study = self._study
        self._pin = self._pin or self._find_pin()
        encoder = load_encoder(self._pin, study.workspace.settings.device)
        texts, store = study.posts(week)["text"].to_list(), study.workspace.week(week)
        timed = Writer(store)
        # Before the week's lock is taken, so that a weekly run never waits for a study.
        with progress_bar(f"{week} encoding", len(texts), "posts") as bar:
            vectors = encoder.encode(texts, bar.update)
        with store.writing():
            manifest = StudyVectors(
                fingerprint=self._wanted(study, week),
                files={"vectors": timed.add("vectors.npy", lambda file: np.save(file, vectors))},
                weeks=sorted({*study.weeks_seen_by(self._encoder), week}),
            )
            timed.publish(self._name, manifest, lambda: self._wanted(study.again(), week))

    def _wanted(self, study: Study, week: Week) -> str:
        return digest(study.encoder_key(self._encoder), study.filtered(week).posts_file)

    def _find_pin(self) -> Pin:
        study, encoder = self._study, self._encoder
        if encoder in NEURAL_METHODS:
            # Without the first bucket's held-out posts, or NT would test it on what it has seen.
            options, weeks = study.recipe.baseline(encoder), list(study.weeks_seen_by(encoder))
            model = trained_model(study.workspace, options, weeks, study.options.held_out)
            pin = new_pin(study.with_encoder(str(model.encoder_folder())))
        elif not (saved := saved_pin(study.with_encoder(encoder))):
            raise InputsChanged
        elif (saved.trained_through or "") >= study.weeks[0]:
            raise UsageError(
                f"One of `encoders` was trained on weeks up to {saved.trained_through}.",
                "Start the study after them with --weeks.",
            )
        else:
            pin = saved
        return pin if study.recipe.unit_length else without_unit_length(pin)


def pin_named(study: Study, encoder: str | None) -> None:
    """Settles which revision a name means, before any score is made under it."""
    if encoder not in (None, SERVED, *NEURAL_METHODS):
        pin_encoder(study.with_encoder(str(encoder)))
