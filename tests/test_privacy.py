"""Nothing reports to anyone, and nothing is written outside a command's output and our cache."""

import os
import subprocess
import sys
from pathlib import Path

import gt_race_env
from gt_race_env.caches import user_cache

# Every Python process loads this first. It ends one before onnxruntime could start with its telemetry on.
GUARD = """
import os, sys

def guard(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            os._exit(70)
        os.makedirs(f"imports/{os.getpid()}", exist_ok=True)
    elif event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        os._exit(71)

sys.addaudithook(guard)
"""
COMMANDS = """
import sys
from benchmark.submissions import short_suite
from gt_race_env.cli import evaluate
from gt_race_env.cli.main import main

suite = short_suite()
evaluate.chosen_suite = lambda *_: suite._replace(heats=suite.heats[:1])
for command in (
    "race --cars 2 --track club --laps 1 --driver generalist --record race.gtr",
    "evaluate generalist --workers 1",
    "train qrsac --gym Pendulum-v1 --steps 200 --set evaluations=1 --set evaluation_episodes=1 --set test_episodes=1",
):
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
"""


def test_a_race_an_evaluation_and_training_leave_only_their_output(tmp_path):
    guard, home, temporary, work = folders = [tmp_path / name for name in ("guard", "home", "temporary", "work")]
    for folder in folders:
        folder.mkdir()
    (guard / "sitecustomize.py").write_text(GUARD)
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "MPL"))}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home))
    variables |= {"TMPDIR": str(temporary), "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR") or str(user_cache())}
    paths = [guard, Path(__file__).parent, *filter(None, [os.environ.get("PYTHONPATH")])]
    variables["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    variables.pop("TORCHINDUCTOR_CACHE_DIR", None)  # torch sets it in this process
    subprocess.run([sys.executable, "-c", COMMANDS], cwd=work, env=variables, check=True)

    assert len(list((work / "imports").iterdir())) >= 2  # the command's process and the scoring worker
    assert {path.name for path in work.iterdir()} == {"imports", "race.gtr", "scorecard.json", "runs"}
    ours = next(home.rglob(user_cache().name), home / "nothing")
    assert [path for path in home.rglob("*") if not (path.is_relative_to(ours) or ours.is_relative_to(path))] == []
    assert {path.name.split("_")[0] for path in temporary.rglob("*")} <= {"torchinductor"}  # torch's empty folder


def test_an_onnxruntime_that_was_imported_first_is_told_to_stop_before_it_sees_a_model(monkeypatch):
    import onnxruntime

    calls, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("stop"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *a, **k: calls.append("model") or session(*a, **k))
    gt_race_env.load_policy("generalist")
    assert calls == ["stop", "model"]
