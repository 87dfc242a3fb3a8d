"""Steps: functions from datasets to datasets, run after their inputs are written."""
