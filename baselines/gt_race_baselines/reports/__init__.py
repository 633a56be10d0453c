"""Comparing runs, and measuring the figures in the docs."""
