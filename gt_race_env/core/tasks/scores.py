"""The named tasks' scores. Each is a function of a race that has ended and the names of the scored cars."""

from gt_race_env.race.results import Race

CONTACT_SECONDS = 2.0  # that the field loses for a contact which is nobody's fault
FAULT_POINTS = 5  # that a team loses for a fault, or its last car could take out a rival at no cost


def par_over_time(race: Race, cars: list[str]) -> float:
    """The time that par takes for the cars' ground, over the time that they took with their penalties."""
    return _par_seconds(race, cars) / _seconds(race, cars)


def untouched_par_over_time(race: Race, cars: list[str]) -> float:
    """The same, with a penalty also for each contact in which the stewards blamed nobody."""
    contacts = sum(event["kind"] == "racing_incident" for event in race.events)
    return _par_seconds(race, cars) / (_seconds(race, cars) + CONTACT_SECONDS * contacts)


def last_car_par_over_time(race: Race, cars: list[str]) -> float:
    """The same for the tail of the group, whichever car that is, with all the cars' penalties."""
    results = [race.result(car) for car in cars]
    ground = race.par_seconds(min(race.starts[car] for car in cars), min(result["progress"] for result in results))
    return ground / (max(result["race_time"] for result in results) + sum(result["penalty"] for result in results))


def places_gained(race: Race, cars: list[str]) -> float:
    """From the order at the start to the classification after penalties."""
    return sum(race.grid.index(car) + 1 - race.result(car)["position"] for car in cars) / len(cars)


def share_beaten(race: Race, cars: list[str]) -> float:
    """The share of the other cars that are classified behind: 1 for a win and 0 for last."""
    size = len(race.results)
    return sum(size - race.result(car)["position"] for car in cars) / (len(cars) * max(size - 1, 1))


def clean_win(race: Race, cars: list[str]) -> float:
    """1 for the better of two cars: the one that ran into the other less often, or else the one classified first.

    A car runs into the other if it is at fault, or is the one behind in a contact that is nobody's fault. Otherwise
    a driver that is blind to a polite rival would barge past it more often than a careful one finds a way.
    """
    blameless = [event["car"] for event in race.events if event["kind"] == "racing_incident"]
    winner = min(race.results, key=lambda car: (car["faults"] + blameless.count(car["name"]), car["position"]))
    return float(winner["name"] in cars)


def team_points(race: Race, cars: list[str]) -> float:
    """The cars' points, less those that their faults cost."""
    return sum(result["points"] - FAULT_POINTS * result["faults"] for result in map(race.result, cars))


def _par_seconds(race: Race, cars: list[str]) -> float:
    return sum(race.par_seconds(race.starts[car], race.result(car)["progress"]) for car in cars)


def _seconds(race: Race, cars: list[str]) -> float:
    return sum(result["race_time"] + result["penalty"] for result in map(race.result, cars))
