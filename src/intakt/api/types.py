"""The types and constants that the API takes and returns, for the command line and the server."""

from typing import TYPE_CHECKING

from intakt.db.failures import translate_errors
from intakt.ledger.catalog import Table
from intakt.ledger.derived import FEED as STEPS_FEED
from intakt.ledger.derived import SKIPS_SUFFIX
from intakt.ledger.edits import is_own
from intakt.ledger.revisions import Difference, Revision
from intakt.lifecycle.erasure import ErasureReport
from intakt.lifecycle.export import ExportFormat
from intakt.lifecycle.sweep import GRACE
from intakt.queue.listing import STATES, DeliveryInfo, JobInfo, RunInfo
from intakt.queue.outcome import Outcome, SkipCount
from intakt.queue.retries import DEFAULT_RETRIES
from intakt.replay.selection import Selection
from intakt.runtime.pipelines.report import UNDER_WAY, PipelineError, PipelineRun

if TYPE_CHECKING:  # these would import polars
    from intakt.replay.verify import Problem
    from intakt.runtime.health.status import BatchStatus, FeedStatus, Status
    from intakt.runtime.service import TaskStatus

__all__ = [
    "DEFAULT_RETRIES",
    "GRACE",
    "SKIPS_SUFFIX",
    "STATES",
    "STEPS_FEED",
    "UNDER_WAY",
    "BatchStatus",
    "DeliveryInfo",
    "Difference",
    "ErasureReport",
    "ExportFormat",
    "FeedStatus",
    "JobInfo",
    "Outcome",
    "PipelineError",
    "PipelineRun",
    "Problem",
    "Revision",
    "RunInfo",
    "Selection",
    "SkipCount",
    "Status",
    "Table",
    "TaskStatus",
    "is_own",
    "translate_errors",
]
