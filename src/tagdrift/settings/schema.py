"""Every setting. docs/settings.md explains them."""

from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from tagdrift.alerts import AlertOptions
from tagdrift.encoders.options import EncoderOptions
from tagdrift.evaluation.options import EvaluationOptions
from tagdrift.methods.options import (
    KNN_METHODS,
    YARDSTICKS,
    BaselineOptions,
    ClassifierOptions,
    KnnSettings,
    LinearOptions,
    MethodOptions,
    RetrainOptions,
    Seq2SeqOptions,
)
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
    def methods(self) -> dict[str, MethodOptions | BaselineOptions]:
        """What is scored every week, by name."""
        retrained = {str(name): self.baselines[name] for name in self.retrain.methods}
        return {**dict.fromkeys(KNN_METHODS, self.knn.method), **YARDSTICKS, **retrained}

    @property
    def baselines(self) -> dict[str, BaselineOptions]:
        """The methods that are trained, whether or not `retrain.methods` names them."""
        return {"linear": self.linear, "classifier": self.classifier, "seq2seq": self.seq2seq}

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
