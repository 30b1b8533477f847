"""Five published methods, each from a cases table to a report."""

from lungtexture.studies.entry import STUDIES, StudyResult, study

__all__ = ["STUDIES", "StudyResult", "study"]
