"""Trained policies as ONNX files: exporting one, loading one without trusting it, and driving with it."""

from gt_race_env.policy.export import export_policy, to_onnx
from gt_race_env.policy.labels import label_policy
from gt_race_env.policy.loading import MAX_POLICY_BYTES, find_policy, load_policy, shipped_policies
from gt_race_env.policy.model import Policy

__all__ = [
    "MAX_POLICY_BYTES",
    "Policy",
    "export_policy",
    "find_policy",
    "label_policy",
    "load_policy",
    "shipped_policies",
    "to_onnx",
]
