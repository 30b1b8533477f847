"""From a table to the samples, features and outcomes that a model learns from."""
