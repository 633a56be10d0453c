"""Drawing a race from above into an RGB array, with no display or GPU."""
