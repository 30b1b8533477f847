"""The steps and estimators that are fitted, and the plain data that a fit leaves."""
