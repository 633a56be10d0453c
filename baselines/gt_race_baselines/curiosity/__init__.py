"""An intrinsic reward for an agent, from a state model that has one slot for each car."""
