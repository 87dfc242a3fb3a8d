"""Tries a pipeline's sources, and takes nothing."""

from intakt.runtime.feeds.check import FeedCheck
from intakt.runtime.feeds.state import told
from intakt.runtime.pipelines.definition import Pipeline
from intakt.runtime.pipelines.fetch import Context


def check(pipeline: Pipeline) -> FeedCheck:
    errors, notices = [], []
    for step, source in pipeline.sources.items():
        try:
            notices += [
                f"step {step}: {told(each)}" for each in source.check(Context(pipeline.feed, pipeline.tenant, {}))
            ]
        except Exception as error:
            errors.append(f"step {step}: {told(error)}")
    return FeedCheck(feed=pipeline.feed, tenant=pipeline.tenant, error=" ".join(errors) or None, notices=notices)
