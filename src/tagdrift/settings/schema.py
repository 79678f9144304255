"""Every setting. docs/settings.md explains them."""

from pydantic import BaseModel, Field, HttpUrl
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from tagdrift.adaptation.options import AdaptOptions
from tagdrift.change.options import ChangeOptions
from tagdrift.encoders.options import EncoderOptions
from tagdrift.evaluation.options import EvaluationOptions
from tagdrift.neural.devices import Device
from tagdrift.posts.options import FilterOptions
from tagdrift.predictors.options import (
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
from tagdrift.search.options import SearchOptions
from tagdrift.settings.api import ApiOptions
from tagdrift.settings.cluster import ClusterOptions
from tagdrift.settings.compliance import ComplianceOptions
from tagdrift.settings.study import StudyOptions
from tagdrift.settings.suggest import SuggestOptions
from tagdrift.settings.up import UpOptions
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.platforms.options import PlatformOptions


class PrefectOptions(BaseModel, frozen=True, extra="forbid"):
    """With no `api_url`, runs are recorded in the workspace."""

    api_url: str | None = None
    ui_url: str | None = None


class MlflowOptions(BaseModel, frozen=True, extra="forbid"):
    """With no `tracking_uri`, runs are recorded in the workspace."""

    tracking_uri: str | None = None
    ui_url: str | None = None
    experiment: str = "tagdrift"


class AlertOptions(BaseModel, frozen=True, extra="forbid"):
    """A fall is the share by which a week is below the median of the weeks before it."""

    webhook: HttpUrl | None = Field(None, repr=False)  # its address is often its password
    posts_fall: float = Field(0.6, gt=0, le=1)
    recall_fall: float = Field(0.4, gt=0, le=1)


class RetentionOptions(BaseModel, frozen=True, extra="forbid"):
    weeks: int | None = Field(None, ge=1)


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
