"""Cases tables, and parallel, resumable runs over them."""

from lungtexture.cohort.case import Case
from lungtexture.cohort.check import Check, check_cases, missing_files
from lungtexture.cohort.draft import Draft, draft_cases
from lungtexture.cohort.job import Extra
from lungtexture.cohort.loading import Inputs
from lungtexture.cohort.review import RunEntry, list_run, resume, store_correction
from lungtexture.cohort.run import BatchResult, batch
from lungtexture.cohort.table import Cases, read_cases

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
