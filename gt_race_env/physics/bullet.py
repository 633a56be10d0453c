"""The one module that steps PyBullet. It integrates queued cars and solves their contacts.

Forces are already in the velocities, so the world has no gravity and no ground. Each group is laid out afresh,
in a fixed order and with no cached contacts, which makes its result independent of everything solved before.
"""

import functools
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from gt_race_env.files import silenced
from gt_race_env.physics.constants import TICK
from gt_race_env.physics.queue import (
    LEFT_WALL,
    ORIENTATION,
    PLAIN_STEP,
    RIGHT_WALL,
    SPIN,
    VELOCITY,
    WALL_BIT,
    WALL_HALF_SIZE,
    ContactQueue,
)

# PyBullet multiplies the two bodies' values.
_FRICTION = 0.55  # 0.3 in a contact
_RESTITUTION = 0.45  # 0.2 in a contact
_CONTACT_INERTIA = 1e5  # kg m² in roll and pitch during a contact tick, so that boxes do not trip over each other
_PUSH_OUT_RATE = 6.0  # 1/s at which overlap is removed; far too slow to return more energy than the impact took
_STILL = (0.0, 0.0, 0.0)
_BODY_A, _BODY_B, _NORMAL_FORCE = 1, 2, 9  # in a contact point's tuple
_CONNECTING = threading.Lock()

_Role = tuple[int, bool]  # of a car's body: its kind, and whether it has the inertia of a contact tick


@functools.cache
def import_pybullet() -> Any:
    """PyBullet, without the banner that it prints from C on import."""
    with silenced(2):
        import pybullet
    return pybullet


def connect(mode: int, **options: str) -> int:
    """Open a client. It is never client 0, where the user's own PyBullet calls go by default."""
    bullet = import_pybullet()
    with _CONNECTING:
        spare = bullet.connect(bullet.DIRECT)  # takes 0 if that is free
        client = bullet.connect(mode, **options)
        if spare >= 0:
            bullet.disconnect(spare)
    return int(client)


class _Cast(NamedTuple):
    """The bodies that play one group."""

    walls: list[tuple[int, int, int]]  # each with its car's row in the group, and its first column of `motion`
    cars: list[int]


class _Stage:
    """A PyBullet client, with the bodies that it has needed so far. Those that a group does not use are idle."""

    def __init__(self, models: np.ndarray) -> None:
        self._models, self._bullet = models, import_pybullet()
        self._client = client = connect(self._bullet.DIRECT)
        if client < 0:
            raise RuntimeError("PyBullet has no free client. Close unused envs, or batch races with vector_env.")
        self.close = weakref.finalize(self, self._bullet.disconnect, client)
        self._bullet.setPhysicsEngineParameter(
            deterministicOverlappingPairs=1, warmStartingFactor=0, physicsClientId=client
        )
        self._pools: dict[_Role | None, list[int]] = {}  # walls are under None
        self._masses: dict[int, float] = {}
        self._in_play: list[int] = []
        self._lone_part: tuple[Any, ...] = ()
        self._cast, self._substeps = _Cast([], []), 0

    def step_alone(self, row: Any, motion: list[float]) -> tuple[tuple[float, ...], int]:
        """Step a car that can touch only walls. Nearly every group is one, so it skips what the last one left set."""
        bullet, client, (_, kind, mass, _, left_wall, right_wall, _, substeps) = self._bullet, self._client, row
        if self._lone_part != (part := (kind, mass, left_wall, right_wall, substeps)):
            self._lone_part = part
            self._recast([row], substeps)
            for wall, _, _ in self._cast.walls:
                bullet.setCollisionFilterGroupMask(wall, -1, 0, 1, client)
        walls, (body,) = self._cast
        for wall, _, column in walls:
            middle = column + ORIENTATION
            bullet.resetBasePositionAndOrientation(wall, motion[column:middle], motion[middle : middle + 4], client)
        bullet.resetBasePositionAndOrientation(body, motion[:ORIENTATION], motion[ORIENTATION:VELOCITY], client)
        bullet.resetBaseVelocity(body, motion[VELOCITY:SPIN], motion[SPIN:LEFT_WALL], client)
        bullet.setCollisionFilterGroupMask(body, -1, 1, 0, client)  # this also drops its cached contacts
        touched = 0
        for _ in range(self._substeps):
            bullet.stepSimulation(client)
            for point in () if touched else bullet.getContactPoints(-1, -1, -2, -2, client):
                if point[_NORMAL_FORCE] > 0.0:
                    touched = WALL_BIT
        return self._motion_of(body), touched

    def step_together(self, rows: list[Any], motions: list[list[float]]) -> list[tuple[tuple[float, ...], int]]:
        """Step a group by one tick. Returns each car's motion, and the mask of what it pressed against."""
        bullet, client = self._bullet, self._client
        set_pose, set_filter = bullet.resetBasePositionAndOrientation, bullet.setCollisionFilterGroupMask
        self._recast(rows, rows[0][-1])
        for wall, row, column in self._cast.walls:
            middle = column + ORIENTATION
            set_pose(wall, motions[row][column:middle], motions[row][middle : middle + 4], client)
            set_filter(wall, -1, 0, 1 << rows[row][0], client)  # a tangent is a wall for this car only
        bits = {}
        for body, (car, _, _, rivals, *_), motion in zip(self._cast.cars, rows, motions, strict=True):
            bits[body] = 1 << car
            set_pose(body, motion[:ORIENTATION], motion[ORIENTATION:VELOCITY], client)
            bullet.resetBaseVelocity(body, motion[VELOCITY:SPIN], motion[SPIN:LEFT_WALL], client)
            set_filter(body, -1, 1 << car, rivals, client)
        touched = dict.fromkeys(bits, 0)
        for _ in range(self._substeps):
            bullet.stepSimulation(client)
            for point in bullet.getContactPoints(-1, -1, -2, -2, client):
                if point[_NORMAL_FORCE] > 0.0:
                    for body, other in ((point[_BODY_A], point[_BODY_B]), (point[_BODY_B], point[_BODY_A])):
                        if body in touched:
                            touched[body] |= bits.get(other, WALL_BIT)
        return [(self._motion_of(body), mask) for body, mask in touched.items()]

    def _motion_of(self, body: int) -> tuple[float, ...]:
        position, orientation = self._bullet.getBasePositionAndOrientation(body, self._client)
        velocity, spin = self._bullet.getBaseVelocity(body, self._client)
        return position + orientation + velocity + spin

    def _recast(self, rows: list[Any], substeps: int) -> None:
        """Choose a group's bodies and its time step, and idle the other bodies."""
        bullet, client = self._bullet, self._client
        taken: list[int] = []
        self._cast = _Cast([], [])
        for number, (_, kind, mass, _, left_wall, right_wall, _, _) in enumerate(rows):
            if left_wall:
                self._cast.walls.append((self._take(None, taken), number, LEFT_WALL))
            if right_wall:
                self._cast.walls.append((self._take(None, taken), number, RIGHT_WALL))
            body = self._take(role := (kind, substeps != PLAIN_STEP), taken)
            self._cast.cars.append(body)
            if self._masses.get(body) != mass:
                self._weigh(body, role, mass)
        for body in self._in_play:
            if body not in taken:
                bullet.setCollisionFilterGroupMask(body, -1, 0, 0, client)
                bullet.resetBaseVelocity(body, _STILL, _STILL, client)
        self._in_play = taken
        if self._substeps != (substeps := max(substeps, 1)):
            self._substeps, time_step = substeps, TICK / substeps
            push_out = _PUSH_OUT_RATE * time_step
            bullet.setPhysicsEngineParameter(time_step, erp=push_out, contactERP=push_out, physicsClientId=client)

    def _take(self, role: _Role | None, taken: list[int]) -> int:
        pool = self._pools.setdefault(role, [])
        for body in pool:
            if body not in taken:
                break
        else:
            body = self._new_body(role)
            pool.append(body)
        taken.append(body)
        return body

    def _new_body(self, role: _Role | None) -> int:
        bullet, client = self._bullet, self._client
        half_size = WALL_HALF_SIZE if role is None else self._models["half_size"][role[0]].tolist()
        box = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half_size, physicsClientId=client)
        # Maximal coordinates are cheaper, but keep a stale inertia after a pose reset, which only a wall can bear.
        body = bullet.createMultiBody(role is not None, box, useMaximalCoordinates=role is None, physicsClientId=client)
        dynamics: dict[str, Any] = {"lateralFriction": _FRICTION, "restitution": _RESTITUTION}
        if role is not None:
            dynamics |= {"maxJointVelocity": 1e4, "linearDamping": 0, "angularDamping": 0}
        bullet.changeDynamics(body, -1, physicsClientId=client, **dynamics)
        return int(body)

    def _weigh(self, body: int, role: _Role, mass: float) -> None:
        kind, in_contact = role
        inertia = self._models["inertia"][kind].tolist()
        if in_contact:
            inertia[:2] = _CONTACT_INERTIA, _CONTACT_INERTIA
        self._bullet.changeDynamics(body, -1, mass=mass, localInertiaDiagonal=inertia, physicsClientId=self._client)
        self._masses[body] = mass


class ContactSolver:
    """Solves a queue. It opens its PyBullet clients when they are first needed."""

    def __init__(self, models: np.ndarray) -> None:
        self._models = models
        # Idle bodies slow every step down, so lone cars have a stage of their own.
        self._stages: dict[bool, _Stage] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ContactSolver, (self._models,)  # a client's id means nothing in a copy

    def close(self) -> None:
        while self._stages:
            self._stages.popitem()[1].close()

    def solve(self, queue: ContactQueue, count: int) -> None:
        """Step every group in the first `count` rows by one tick."""
        rows, motions = queue.rows[:count].tolist(), queue.motion[:count].tolist()
        results: list[tuple[tuple[float, ...], int]] = []
        while (first := len(results)) < count:
            size = rows[first][-2]
            stage = self._stages.get(size == 1) or self._stages.setdefault(size == 1, _Stage(self._models))
            if size == 1:
                results.append(stage.step_alone(rows[first], motions[first]))
            else:
                results += stage.step_together(rows[first : first + size], motions[first : first + size])
        queue.motion[:count, :LEFT_WALL], queue.touched[:count] = zip(*results, strict=True)
