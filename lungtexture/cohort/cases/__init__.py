"""The cases table: drafting and reading it."""
