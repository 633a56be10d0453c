"""Quantile-regression soft actor-critic, from Wurman et al., Nature 602 (2022)."""
