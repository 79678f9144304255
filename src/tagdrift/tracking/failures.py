"""Why MLflow could not be written to, and whether waiting will mend it.

MLflow wraps the errors of many libraries, so they are told by name. Their own words are never
shown, since they may hold an address with its password.
"""

import errno
from collections.abc import Iterator
from typing import Any, NamedTuple

_OUTAGES = {"ConnectionError", "HTTPClientError", "OperationalError", "RetryError"}
_OUTAGES |= {"Timeout", "TimeoutError"}
_PACKAGES = {"google": "google-cloud-storage", "azure": "azure-storage-blob azure-identity"}
_S3_ACCESS = (
    "The server has its clients store artifacts on S3 themselves. Set AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY to keys that may list, read, write and delete there, and "
    "MLFLOW_S3_ENDPOINT_URL if it is not Amazon's."
)
_SIGN_IN = "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
_UNKNOWN = (
    "The next run tries again. If this recurs, check that MLflow's own client can log a run and a "
    "file at `tracking_uri`."
)
_FOLDER = (
    "Its artifacts go to a folder that must be writable from here. For a server on another "
    "machine, start it with --artifacts-destination, and name a new `experiment` under [mlflow]."
)


class MirrorFailure(NamedTuple):
    cause: str
    remedy: str | None = None  # an outage needs none

    def __str__(self) -> str:
        remedy = self.remedy or "The next run will catch it up."
        return f"MLflow could not be written to: {self.cause}. {remedy}"


def diagnose(error: BaseException) -> MirrorFailure:
    found = next(filter(None, map(_recognize, reversed(list(_chain(error))))), None)
    kind = getattr(error, "error_code", type(error).__name__)
    return found or MirrorFailure(f"it failed with {kind}", _UNKNOWN)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _recognize(error: Any) -> MirrorFailure | None:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if isinstance(error, ImportError) and error.name:
        module = error.name.partition(".")[0]
        package = _PACKAGES.get(module, module)
        return MirrorFailure(f"its store needs the module {module}", f"Install {package}.")
    if kinds & {"NoCredentialsError", "PartialCredentialsError"}:
        return MirrorFailure("there are no credentials for S3", _S3_ACCESS)
    if "SSLCertVerificationError" in kinds:
        remedy = (
            "Name its authority's in MLFLOW_TRACKING_SERVER_CERT_PATH, or AWS_CA_BUNDLE for S3."
        )
        return MirrorFailure("its certificate is not trusted", remedy)
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return MirrorFailure("a folder is not writable", _FOLDER)
    if "ClientError" in kinds and isinstance(getattr(error, "response", None), dict):  # boto3's
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]
        return _answered(f"S3 answered {code.get('Code')}", status, _S3_ACCESS)
    if status := _status_of(error, kinds):
        remedy = _SIGN_IN if status in (401, 403) else _UNKNOWN
        return _answered(f"it answered HTTP {status}", status, remedy)
    return MirrorFailure("it does not answer") if kinds & _OUTAGES else None


def _status_of(error: Any, kinds: set[str]) -> int | None:
    if "HTTPError" in kinds:
        return getattr(getattr(error, "response", None), "status_code", None)
    # MLflow's client gives its own errors a status too, so only those of a reply count.
    if "MlflowException" in kinds and ("RestException" in kinds or "error code" in str(error)):
        return int(error.get_http_status_code())
    return None


def _answered(cause: str, status: int, remedy: str) -> MirrorFailure:
    will_pass = status >= 500 or status in (408, 429)
    return MirrorFailure(cause, None if will_pass else remedy)
