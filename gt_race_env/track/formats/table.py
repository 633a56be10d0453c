"""Tables of points, one a row, as scripts and spreadsheets write them."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.columns import (
    METRES,
    centre_line,
    choose_columns,
    distance_column,
    is_header,
    is_unit_row,
    with_unit,
)
from gt_race_env.track.ring import Floats, Plan
from gt_race_env.track.road import SHORTEST_LAP, Labels
from gt_race_env.track.survey import Survey, check_point_count

SEPARATORS = (";", "\t", "|", ",", None)  # None stands for runs of spaces
HEADER_SEARCH = 200  # lines
LONGEST_HEADER = 10_000  # characters
USUAL_HEADER = ["x_m", "y_m", "w_tr_right_m", "w_tr_left_m"]
WIDEST_UNNAMED = 25.0  # m; a larger value in an unnamed column is no half-width
LARGEST_VALUE = 1e12
DISTANCE_SAMPLES = 300
DISTANCE_TOLERANCE = 0.2
DISTANCE_UNITS = (1.0, 0.3048, 1000.0, 1609.344)  # m; what a logger may count its distance in
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_QUOTED_DECIMAL = re.compile(r'"([-+]?\d+),(\d+)"')
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#{3,}[,;\t])")
_NO_HEADER = (
    f'No header names the columns. Add one, such as "{",".join(USUAL_HEADER)}", "x,y,z,width" or "longitude,latitude".'
)


def _cells(line: str, separator: str | None) -> list[str]:
    return (
        line.split() if separator is None else next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    )


def _is_empty(line: str) -> bool:
    content = line.lstrip(' \t,;|"')
    return not content or (content[0] == "#" and not _SPREADSHEET_ERROR.match(content))


def _find_header(lines: list[str]) -> tuple[int, str | None, list[str] | None]:
    """The index of the first line of data, the separator, and the headings if there are any."""
    top = [line[:LONGEST_HEADER] for line in lines[:HEADER_SEARCH]]
    header: tuple[int, str | None, list[str] | None] | None = None
    for index, line in enumerate(top):
        for separator in SEPARATORS:
            cells = _cells(line.lstrip("#% "), separator)
            if is_header(cells):
                header = index + 1, separator, cells
                break
            if header and header[:2] == (index, separator) and is_unit_row(cells):
                names = zip_longest(header[2] or [], cells, fillvalue="")
                return index + 1, separator, [with_unit(heading, unit) for heading, unit in names]
            if not _is_empty(line) and sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2:
                if header:
                    return header
                if all(_NUMBER.fullmatch(cell) for cell in cells) and all(map(_is_empty, top[:index])):
                    return index, separator, None
    if header is None:
        raise RaceError(_NO_HEADER)
    return header


def _read_numbers(lines: list[str], start: int, separator: str | None, wanted: list[int] | None) -> Floats:
    numbers = [index for index in range(start, len(lines)) if not _is_empty(lines[index])]
    check_point_count(len(numbers))
    if not numbers:
        raise RaceError("There are no points under the header.")
    decimal_comma = not any("." in lines[index] for index in numbers)
    current = start

    def rows() -> Iterator[str]:
        nonlocal current
        for current in numbers:
            line = lines[current].partition(" #")[0].replace("−", "-")
            if decimal_comma:
                line = _QUOTED_DECIMAL.sub(r"\1.\2", line) if separator == "," else line.replace(",", ".")
            yield line

    try:
        table = np.loadtxt(rows(), delimiter=separator, usecols=wanted, quotechar='"', comments=None, ndmin=2)
        unsound = np.flatnonzero(~(np.abs(table) < LARGEST_VALUE).all(axis=1))
        if not len(unsound):
            return table
        current = numbers[unsound[0]]
    except ValueError:
        pass
    raise RaceError(
        f"Line {current + 1} has a value that is missing, NaN or not a plain number: {lines[current][:120]!r}. "
        "Correct the line or remove it. Write every number like 1234.5, with nothing between the thousands."
    )


def _unnamed(table: Floats) -> list[str]:
    """Without a header, only two columns are unmistakable, or four that end in two similar half-widths."""
    if table.shape[1] == len(USUAL_HEADER):
        right, left = np.median(table[:, 2:], axis=0)
        if 0 < table[:, 2:].min() <= table[:, 2:].max() < WIDEST_UNNAMED and max(right, left) < 1.8 * min(right, left):
            return USUAL_HEADER
    if table.shape[1] != 2:
        raise RaceError(_NO_HEADER)
    return USUAL_HEADER[:2]


def read_table(text: str, name: str, usual: dict[str, float] | None = None) -> Survey:
    """The circuit in a table. `usual` gives values for columns that it may lack."""
    lines = text.split("\n")
    start, separator, headings = _find_header(lines)
    if headings is None:
        table = _read_numbers(lines, start, separator, None)
        chosen = choose_columns(_unnamed(table))
    else:
        chosen = choose_columns(headings)
        _check_row_length(lines, start, separator, len(headings))
        table = _read_numbers(lines, start, separator, [index for index, _ in chosen.values()])
    columns = {column: table[:, place] * factor for place, (column, (_, factor)) in enumerate(chosen.items())}
    implied_scale = 1.0
    if (index := distance_column(headings or [])) is not None:
        x, y = (columns.get(axis, columns.get(f"left_{axis}", table[:, 0])) for axis in "xy")
        stride = len(table) // DISTANCE_SAMPLES + 1  # noise lengthens short steps
        rows = [line for line in lines[start:] if not _is_empty(line)][::stride]
        distance = np.array([_number_or_nan(row, separator, index) for row in rows])
        known = np.isfinite(distance)
        implied_scale = _implied_scale((x + 1j * y)[::stride][known], distance[known])
    defaults = {column: np.full(len(table), value) for column, value in (usual or {}).items()}
    return Survey(centre_line(defaults | columns), Labels(name), implied_scale=implied_scale)


def _number_or_nan(line: str, separator: str | None, index: int) -> float:
    """A cell of a column that the circuit does not need, and that may therefore have holes."""
    cell = "".join(_cells(line.partition(" #")[0][:LONGEST_HEADER], separator)[index : index + 1])
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan


def _implied_scale(points: Plan, distance: Floats) -> float:
    """The metres in a unit of the points, by their distances along the lap; 1 if those agree or say nothing."""
    steps, advances = np.abs(np.diff(points)), np.diff(distance)
    # Distances that run to 1 or 100 are shares of the lap.
    if not steps.any() or any(math.isclose(np.ptp(distance), whole, rel_tol=0.02) for whole in (1, 100)):
        return 1.0
    low, scale, high = np.quantile(advances[steps > 0] / steps[steps > 0], (0.25, 0.5, 0.75))
    in_step = 0 < high < low * (1 + DISTANCE_TOLERANCE)
    if not in_step or any(math.isclose(scale * unit, 1, rel_tol=DISTANCE_TOLERANCE) for unit in DISTANCE_UNITS):
        return 1.0
    # Nobody logs a lap of under 100 m, so such distances are in kilometres.
    scale *= 1000 if np.ptp(distance) < SHORTEST_LAP else 1
    return next((unit for unit in METRES.values() if math.isclose(scale, unit, rel_tol=0.05)), float(f"{scale:.3g}"))


def _check_row_length(lines: list[str], start: int, separator: str | None, heading_count: int) -> None:
    """Surplus cells mean that a number has been split, as by a decimal comma, and that the columns have shifted."""
    for index in range(start, len(lines)):
        line = lines[index].partition(" #")[0].rstrip(" ,;|\t")
        suspect = separator is None or line.count(separator) >= heading_count
        if suspect and not _is_empty(line) and len(_cells(line[:LONGEST_HEADER], separator)) > heading_count:
            raise RaceError(
                f"Line {index + 1} has more values than the header has names: {line[:120]!r}. "
                "Name every column, and write numbers like 1234.5."
            )
