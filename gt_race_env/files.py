"""Writing files so that an interruption leaves no half of one and nothing else is lost, and silencing a stream."""

import contextlib
import hashlib
import itertools
import logging
import os
import platform
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

_SCRATCH = ".gt-race-"
_PNG_END = 12  # bytes in the chunk that must come last


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make the system's errors name `path`, where they would name a scratch file or, as a full disk's do, none."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _SCRATCH in str(error.filename)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(path)
    if target.name.startswith(_SCRATCH):  # the caller's caller has seen to it
        yield target
        return
    with _scratch_for(target) as scratch:
        yield scratch
        scratch.replace(target)


@contextlib.contextmanager
def _scratch_for(target: Path) -> Iterator[Path]:
    """The name tells which machine, file and process it is for, so that the next writer clears up after a kill."""
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{_SCRATCH}{zlib.crc32(os.fsencode(platform.node() + target.name)):08x}-"
    for earlier in target.parent.glob(f"{prefix}[0-9]*-*"):
        import psutil  # slow to import, and seldom needed

        if not psutil.pid_exists(int(earlier.name.removeprefix(prefix).split("-")[0])):
            _discard(earlier)
    scratch = target.with_name(f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        with naming(target):
            yield scratch
    finally:
        _discard(scratch)


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def numbered(first: Path, number: int) -> Path:
    """Return a path from the series race.gtr, race-2.gtr, race-3.gtr and so on."""
    return first if number == 1 else first.with_stem(f"{first.stem}-{number}")


def write_by_default(default: Path, write: Callable[[Path], object], is_own: Callable[[Path], bool]) -> Path:
    """Write a file whose name the user did not choose, and return where it went.

    Args:
        default: Its name. If that holds something else, the file takes the first numbered name that does not.
        write: Writes the file at the path that it is given.
        is_own: Tells whether an existing file is an earlier form of this one, which may be replaced.
    """
    with _scratch_for(default) as scratch:
        write(scratch)
        names = (numbered(default, number) for number in itertools.count(1))
        target = next(path for path in names if _claim(path, is_own))
        scratch.replace(target)
    if target != default:
        logging.getLogger("gt_race_env").warning("%s holds something else, so this goes to %s.", default, target)
    return target


def _claim(path: Path, is_own: Callable[[Path], bool]) -> bool:
    try:
        path.touch(exist_ok=False)  # of commands that end together, only one can create it
    except FileExistsError:
        return path.is_file() and os.access(path, os.R_OK | os.W_OK) and is_own(path)
    return True


def write_output(chosen: Path | None, default: Path, subject: object, write: Callable[[Path], object]) -> Path:
    """Write a command's page or picture, and return where it went.

    Args:
        chosen: The path that the user gave, if any. A file there is replaced.
        default: A .html or .png name for use otherwise. There, only unedited output on the same subject is replaced.
        subject: The command and what it shows. Only a digest of its text is stored.
        write: Writes the file at the path that it is given.
    """
    if chosen is not None:
        write(chosen)
        return chosen
    is_png = default.suffix == ".png"

    def signed(content: bytes) -> bytes:
        digest = hashlib.sha256(ascii(subject).encode() + content).hexdigest().encode()
        if not is_png:
            return content + b"<!-- gt-race " + digest + b" -->\n"
        text = b"gt-race\0" + digest
        chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
        return content[:-_PNG_END] + chunk + content[-_PNG_END:]

    def write_signed(path: Path) -> None:
        write(path)
        path.write_bytes(signed(path.read_bytes()))

    def is_own(path: Path) -> bool:
        content = path.read_bytes()
        end = len(content) - _PNG_END * is_png
        return signed(content[: end - len(signed(b""))] + content[end:]) == content

    return write_by_default(default, write_signed, is_own)


@contextlib.contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    """Discard what is written to a file descriptor, as C code does past `sys.stdout` and `sys.stderr`."""
    saved = os.dup(descriptor)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
