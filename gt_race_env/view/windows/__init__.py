"""Watching or driving a race live, from above or from behind the car."""
