"""Drawing the images that the `camera` and `top_down` groups give."""
