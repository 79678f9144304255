"""Every setting. docs/reference/settings.md explains them."""

from typing import cast

from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from tagdrift.alerts import AlertOptions
from tagdrift.encoders.options import EncoderOptions
from tagdrift.evaluation.options import EvaluationOptions
from tagdrift.methods.options import (
    BaselineOptions,
    ClassifierOptions,
    KnnSettings,
    LinearOptions,
    MethodOptions,
    Seq2SeqOptions,
)
from tagdrift.methods.registry import BASELINES, METHODS, RetrainOptions
from tagdrift.neural.devices import Device
from tagdrift.operations.options import RetentionOptions
from tagdrift.pipeline.options import ClusterOptions
from tagdrift.platforms.options import PlatformOptions
from tagdrift.posts.options import FilterOptions
from tagdrift.privacy.options import ComplianceOptions
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.study.options import StudyOptions
from tagdrift.search.options import SearchOptions
from tagdrift.service.options import UpOptions
from tagdrift.serving.options import ApiOptions, SuggestOptions
from tagdrift.sources.options import ReadOptions
from tagdrift.tracking.options import MlflowOptions, PrefectOptions
from tagdrift.trends.options import ChangeOptions


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TAGDRIFT_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
    )

    sources: tuple[str, ...] = ()
    device: Device = "auto"
    read: ReadOptions = ReadOptions()
    filter: FilterOptions = FilterOptions()
    encoder: EncoderOptions = EncoderOptions()
    search: SearchOptions = SearchOptions()
    knn: KnnSettings = KnnSettings()
    suggest: SuggestOptions = SuggestOptions()
    retrain: RetrainOptions = RetrainOptions()
    linear: LinearOptions = LinearOptions()
    classifier: ClassifierOptions = ClassifierOptions()
    seq2seq: Seq2SeqOptions = Seq2SeqOptions()
    evaluation: EvaluationOptions = EvaluationOptions()
    study: StudyOptions = StudyOptions()
    change: ChangeOptions = ChangeOptions()
    adapt: AdaptOptions = AdaptOptions()
    cluster: ClusterOptions = ClusterOptions()
    prefect: PrefectOptions = PrefectOptions()
    mlflow: MlflowOptions = MlflowOptions()
    alerts: AlertOptions = AlertOptions()
    retention: RetentionOptions = RetentionOptions()
    api: ApiOptions = ApiOptions()
    up: UpOptions = UpOptions()
    platforms: PlatformOptions = PlatformOptions()
    compliance: ComplianceOptions = ComplianceOptions()

    @property
    def methods(self) -> dict[str, MethodOptions]:
        """What is scored every week, by name."""
        names = *(name for name in METHODS if name not in BASELINES), *self.retrain.methods
        return {name: self.options_of(name) for name in names}

    @property
    def baselines(self) -> dict[str, BaselineOptions]:
        """The methods that are trained, whether or not `retrain.methods` names them."""
        return {name: cast(BaselineOptions, self.options_of(name)) for name in BASELINES}

    def options_of(self, method: str) -> MethodOptions:
        table = METHODS[method].table
        if table == "knn":
            return self.knn.method
        return getattr(self, table) if table else METHODS[method].options

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the environment overrides the file
