"""The processes and clusters that do a run's rows."""
