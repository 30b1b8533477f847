"""Cases tables, and parallel, resumable runs over them."""

from lungtexture.cohort.cases.draft import Draft, draft_cases
from lungtexture.cohort.cases.row import Case
from lungtexture.cohort.cases.table import Cases, read_cases
from lungtexture.cohort.check import Check, check_cases, missing_files
from lungtexture.cohort.review import RunEntry, list_run, resume, store_correction
from lungtexture.cohort.run import BatchResult, batch
from lungtexture.cohort.steps.job import Extra
from lungtexture.cohort.steps.loading import Inputs

__all__ = [
    "BatchResult",
    "Case",
    "Cases",
    "Check",
    "Draft",
    "Extra",
    "Inputs",
    "RunEntry",
    "batch",
    "check_cases",
    "draft_cases",
    "list_run",
    "missing_files",
    "read_cases",
    "resume",
    "store_correction",
]
