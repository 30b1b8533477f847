"""Five published methods, each from a cases table to a report."""

from lungtexture.studies.catalogue import STUDIES
from lungtexture.studies.entry import StudyResult, study

__all__ = ["STUDIES", "StudyResult", "study"]
