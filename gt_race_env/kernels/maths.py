"""Vectors, quaternions and the two transcendental functions that the tyres need, in vector instructions."""

import math

from gt_race_env.kernels.jit import inline
from gt_race_env.kernels.lanes import Lanes, Quad, Vec, maximum, minimum, quad, sqrt, vec, where


@inline
def total(wheels: Quad) -> Lanes:
    return (wheels.x + wheels.y) + (wheels.z + wheels.w)


@inline
def dot(a: Vec, b: Vec) -> Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inline
def cross(a: Vec, b: Vec) -> Vec:
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def norm(a: Vec) -> Lanes:
    return sqrt(dot(a, a))


@inline
def unit(a: Vec) -> Vec:
    return a * (1.0 / sqrt(dot(a, a) + 1e-30))


@inline
def axes_of(q: Vec) -> tuple[Vec, Vec, Vec]:
    """A body's forward, left and up directions in the world, from its quaternion (x, y, z, w)."""
    x, y, z, w = q.x, q.y, q.z, q.w
    return (
        vec(1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)),
        vec(2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)),
        vec(2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)),
    )


@inline
def compose(a: Vec, b: Vec) -> Vec:
    """The quaternion that turns by `b`, then by `a`."""
    return (
        b * a.w + quad(b.w, -b.z, b.y, -b.x) * a.x + quad(b.z, b.w, -b.x, -b.y) * a.y + quad(-b.y, b.x, b.w, -b.z) * a.z
    )


@inline
def facing(forward: Vec, up: Vec) -> Vec:
    """The quaternion of a body with these perpendicular unit directions. `up` must not point straight down."""
    tilt = quad(-up.y, up.x, 0.0, 1.0 + up.z) * (1.0 / sqrt(2.0 + 2.0 * up.z))
    tilted_forward, tilted_left, _ = axes_of(tilt)
    cosine, sine = dot(forward, tilted_forward), dot(forward, tilted_left)
    # Two ways to halve the yaw. Each loses its precision where the other is at its best.
    half = quad(0.0, 0.0, sine, 1.0 + cosine) if cosine > 0.0 else quad(0.0, 0.0, 1.0 - cosine, sine)
    return compose(tilt, half * (math.copysign(1.0, half.w) / sqrt(total(half * half))))


@inline
def arctan(x: Quad) -> Quad:
    """Within 2e-5 rad. The coefficients are those of Abramowitz and Stegun, 4.4.47."""
    size = abs(x)
    t = minimum(size, 1.0) / maximum(size, 1.0)
    t2 = t * t
    t4 = t2 * t2
    angle = t * ((0.9998660 - 0.3302995 * t2) + t4 * ((0.1801410 - 0.0851330 * t2) + 0.0208351 * t4))
    angle = where(size > 1.0, 0.5 * math.pi - angle, angle)
    return where(x < 0.0, -angle, angle)


@inline
def sine(angle: Quad) -> Quad:
    """Within 4e-6, for angles from -π/2 to π."""
    x = minimum(angle, math.pi - angle)
    x2 = x * x
    x4 = x2 * x2
    return x * ((1.0 - x2 * (1.0 / 6.0)) + x4 * ((1.0 / 120.0 - x2 * (1.0 / 5040.0)) + x4 * (1.0 / 362880.0)))
