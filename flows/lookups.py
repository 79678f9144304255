"""A run's look-ups of listed ids."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from tagdrift.errors import TagdriftError
from tagdrift.flows.week import build_week
from tagdrift.pipeline.intake.id_lists.plan import LookupPlan, plan_lookups
from tagdrift.pipeline.stage_list import StageName
from tagdrift.platforms.answers import PlatformError, platform_of
from tagdrift.tasks.data import hydrate
from tagdrift.tasks.policy import current_workspace
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


class Lookups:
    """A platform that stops a run's look-ups is asked no more, and holds up no week."""

    def __init__(
        self, is_named: Callable[[Week], bool], force: bool, failures: list[TagdriftError]
    ) -> None:
        self._is_named, self._force, self._failures = is_named, force, failures
        plan = self._plan()
        self.due = set(plan.groups)  # weeks, and platforms for ids that tell no week
        if plan.refusal:
            failures.append(plan.refusal)
        if plan.estimate:
            log.info("%s", plan.estimate)

    def ask_for(self, groups: Collection[str]) -> None:
        for group in sorted(groups):
            if group in self.due:
                with self._asking_for(group):
                    hydrate(files=False, force=self._force, ids_of=group)

    def build(self, week: Week, stage: StageName | None) -> Links | None:
        if week in self.due:
            with self._asking_for(week):
                return build_week(week, stage, look_up=True, standalone=False)
        return build_week(week, stage, look_up=False, standalone=False)  # from what there is

    @contextmanager
    def _asking_for(self, group: str) -> Iterator[None]:
        self.due.remove(group)
        try:
            yield
        except PlatformError as error:
            platform = platform_of(group)
            self.due = {other for other in self.due if platform_of(other) != platform}
            # If it was the ceiling, the plan can say how much more is needed.
            self._failures.append((platform == "x" and self._plan().refusal) or error)

    def _plan(self) -> LookupPlan:
        return plan_lookups(current_workspace(), self._is_named, self._force)
