"""What an operator should hear of, and the webhook that tells them."""

import logging
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import BaseModel, Field, HttpUrl

from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    kind: Literal[
        "run_failed",
        "week_missing",
        "posts_fell",
        "recall_fell",
        "erasure_incomplete",
        "compliance_stopped",
    ]
    text: str
    week: Week | None = None
    link: str | None = None


class AlertOptions(BaseModel, frozen=True, extra="forbid"):
    """A fall is the share by which a week is below the median of the weeks before it."""

    webhook: HttpUrl | None = Field(None, repr=False)  # its address is often its password
    posts_fall: float = Field(0.6, gt=0, le=1)
    recall_fall: float = Field(0.4, gt=0, le=1)


def send_alert(options: AlertOptions, alert: Alert) -> None:
    """Logs it, and posts it to the webhook if one is set. A webhook that fails fails no run."""
    log.warning("%s", alert.text)
    if not (webhook := options.webhook):
        return
    import httpx  # the settings import this module

    try:
        httpx.post(str(webhook), json=asdict(alert), timeout=10).raise_for_status()
    except httpx.HTTPError as error:  # its message holds the address
        log.warning("The webhook did not take the alert (%s).", type(error).__name__)
