"""Runs things: jobs, workers, feeds, schedules and health checks."""
