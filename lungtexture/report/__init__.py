"""HTML reports, their figures, and the files that go with them."""
