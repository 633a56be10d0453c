"""Scoring drivers on the named tasks, and measuring the tasks themselves."""
