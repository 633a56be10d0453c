"""Our own format: versioned TOML that holds either a layout's waypoints or a table of surveyed points."""

import io
from typing import Annotated

import msgspec
import numpy as np

from gt_race_env.documents import check_format, parse_toml
from gt_race_env.errors import RaceError
from gt_race_env.track.formats.table import read_table
from gt_race_env.track.layout import Degrees, Layout, Margin, Section, Waypoint, Width
from gt_race_env.track.road import DEFAULT_PRESET, Labels
from gt_race_env.track.survey import Survey

VERSION = 2
MOST_WAYPOINTS = 10_000
DECIMALS = 4


class _CornerName(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    s: Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    name: str = ""
    reward_preset: str = DEFAULT_PRESET
    reverse: bool = False
    width: Width | None = None
    kerb: Margin | None = None
    runoff: Margin | None = None
    bank: Degrees | None = None
    waypoints: Annotated[list[Waypoint], msgspec.Meta(min_length=3, max_length=MOST_WAYPOINTS)] | None = None
    corners: Annotated[list[_CornerName], msgspec.Meta(max_length=MOST_WAYPOINTS)] = []
    centre_line: str | None = None


def _decode(text: str) -> _File:
    try:
        content = parse_toml(text)
    except RaceError as error:
        raise RaceError(f"The file is not valid TOML: {error}. docs/tracks.md describes the format.") from None
    check_format(content.get("version"), VERSION, "The file", "version")
    try:
        return msgspec.convert(content, _File, strict=False)
    except msgspec.DecodeError as error:
        raise RaceError(f"{error}. docs/tracks.md describes the format.") from None


def read_native(text: str, name: str) -> Layout | Survey:
    file = _decode(text)
    corners = [(corner.name, corner.s) for corner in file.corners]
    labels = Labels(file.name or name, file.reward_preset, corners, reverse=file.reverse)
    section = {key: value for key in Section.__struct_fields__ if (value := getattr(file, key)) is not None}
    if file.waypoints and file.centre_line is None:
        return Layout(file.waypoints, Section(**section), labels)
    if file.waypoints or file.centre_line is None:
        raise RaceError("Give either waypoints or a centre_line. docs/tracks.md describes the format.")
    if "bank" in section:
        raise RaceError("bank applies only to waypoints. Give the centre_line a column named banking_deg.")
    try:
        return Survey(read_table(file.centre_line, name, section).columns, labels, tidy=True)
    except RaceError as error:
        raise RaceError(f"In centre_line: {error}") from None


def _pairs(values: dict[str, object]) -> list[str]:
    import tomli_w

    return tomli_w.dumps(values).splitlines()


def _inline_tables(key: str, rows: list[dict[str, object]]) -> list[str]:
    """One table a line, however long, which tomli_w does not offer."""
    return ["", f"{key} = [", *(f"    {{ {', '.join(_pairs(row))} }}," for row in rows), "]"] if rows else []


def native_text(source: Layout | Survey) -> str:
    """The text of a file that gives this circuit back."""
    labels = source.labels
    lines = _pairs({"version": VERSION, "name": labels.name, "reward_preset": labels.reward_preset})
    lines += _pairs({"reverse": labels.reverse})
    if isinstance(source, Layout):
        lines += _pairs(msgspec.to_builtins(source.section))
    lines += _inline_tables("corners", [{"name": name, "s": round(s, 1)} for name, s in labels.corners])
    if isinstance(source, Layout):
        lines += _inline_tables("waypoints", msgspec.to_builtins(source.waypoints))
    else:
        header = ",".join(f"{name}_{'deg' if name == 'banking' else 'm'}" for name in source.columns)
        table = io.StringIO()
        np.savetxt(table, np.column_stack(list(source.columns.values())), f"%.{DECIMALS}f", ",")
        lines += ["", "centre_line = '''", header, f"{table.getvalue()}'''"]
    return "\n".join(lines) + "\n"
