"""Training, benchmarks and picture scripts. Run them from the checkout, as `python -m tools.NAME`."""
