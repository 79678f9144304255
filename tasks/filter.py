from tagdrift.jobs.filter import filter_posts
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.weeks import Week


@stage_task
def filter(week: Week, force: bool) -> None:
    """Cleans and deduplicates the week's posts, and keeps its most used hashtags."""
    filter_posts(current_workspace(), week, force)
