"""Tables of points, one a row, as scripts and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.columns import centre_line, choose_columns, is_header, is_unit_row, with_unit
from gt_race_env.track.ring import Floats
from gt_race_env.track.road import Labels
from gt_race_env.track.survey import Survey, check_point_count

SEPARATORS = (";", "\t", "|", ",", None)  # None stands for runs of spaces
HEADER_SEARCH = 200  # lines
LONGEST_HEADER = 10_000  # characters
USUAL_HEADER = ["x_m", "y_m", "w_tr_right_m", "w_tr_left_m"]
WIDEST_UNNAMED = 25.0  # m; a larger value in an unnamed column is no half-width
LARGEST_VALUE = 1e12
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
        "Correct the line or remove it."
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


def read_columns(text: str, usual: dict[str, float]) -> dict[str, Floats]:
    """A Survey's columns from a table. `usual` gives values for columns that it may lack."""
    lines = text.split("\n")
    start, separator, headings = _find_header(lines)
    if headings is None:
        table = _read_numbers(lines, start, separator, None)
        chosen = choose_columns(_unnamed(table))
    else:
        chosen = choose_columns(headings)
        _check_row_length(lines, start, separator, len(headings))
        table = _read_numbers(lines, start, separator, [index for index, _ in chosen.values()])
    columns = {name: table[:, place] * factor for place, (name, (_, factor)) in enumerate(chosen.items())}
    return centre_line({name: np.full(len(table), value) for name, value in usual.items()} | columns)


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


def read_table(text: str, name: str) -> Survey:
    return Survey(read_columns(text, {}), Labels(name))
