"""The logic, window and self-test of RadiomicsRind."""
