"""Posts whose planted rule changes after the first bucket, and a study of them without Prefect."""

import re

from support.invented_posts import TOPICS, invent_posts

from tagdrift.research.study.design import Study
from tagdrift.research.study.publish import publish_report
from tagdrift.research.study.run import run_job


def drifting_posts():
    """From W05 on, each topic takes the next one's hashtag."""
    later = invent_posts("2021-W05..2021-W08")
    for row in later:
        row["text"] = re.sub(
            r"#Topic(\d)", lambda m: f"#Topic{(int(m[1]) + 1) % TOPICS}", row["text"]
        )
    return invent_posts("2021-W01..2021-W04") + later


def run_study(workspace, methods=(), preset="default"):
    study = Study(workspace, preset=preset)
    for job in study.jobs(methods):
        run_job(study, job)
    return publish_report(study)
