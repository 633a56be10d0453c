"""IPPO and MAPPO: one on-policy learner on the batch, with self-play and a league."""
