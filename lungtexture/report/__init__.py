"""HTML reports, their figures, and the files that go with them."""

from lungtexture.report.results import write_results

__all__ = ["write_results"]
