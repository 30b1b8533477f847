"""The steps of a run: plan the rows, load and measure each one, and collect them into a table."""
