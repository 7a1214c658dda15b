"""A refit keeps the user's files as the same files, whatever happens while it is published."""

import ctypes
import errno
import json
import os
import shutil
import signal
import sys
import traceback
from itertools import count
from pathlib import Path

import pytest

from nnclass.store import folder
from tests.helpers import NETWORK, contents

# Children only publish, so they need none of the locks that this process's threads may hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

RUN = Path("results/run")
MINE = {"notes.txt": b"notes", "figures/mine.png": b"picture", "drafts/one/paper.md": b"paper"}
KEPT = [".", "model", "figures", "drafts", "drafts/one", "empty", "shortcut", "broken", *MINE]
# Audit events that come just before a change on disk. An exchange begins by finding its function.
CHANGES = {"os.mkdir", "os.chmod", "os.link", "os.rename", "os.remove", "os.rmdir", "ctypes.dlsym"}


def result(label, *names):
    files = {name: f"{label} {name}".encode() for name in ("metrics.json", "model/a.npz", *names)}
    listing = {"format": 1, "files": dict.fromkeys(files, 0), "label": label}
    return {"run.json": json.dumps(listing).encode()} | files


OLD = result("old", "coefficients.csv", "figures/odds.png", "parts/old.csv")
NEW = result("new", "loss.csv", "figures/loss.png", "tables/new.csv")


@pytest.fixture(params=["exchange", "no exchange", "no hard links"])
def system(request, project, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    def without_the_c_library(name, *arguments, load=ctypes.CDLL, **options):
        return load(name, *arguments, **options) if name else object()

    if request.param == "no exchange":
        monkeypatch.setattr(ctypes, "CDLL", without_the_c_library)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)
    return request.param


def add_users_files():
    for name, content in MINE.items():
        (RUN / name).parent.mkdir(parents=True, exist_ok=True)
        (RUN / name).write_bytes(content)
    (RUN / "empty").mkdir()
    (RUN / "shortcut").symlink_to("empty")
    (RUN / "broken").symlink_to("nowhere")
    return inodes()


def inodes():
    return {name: (RUN / name).lstat().st_ino for name in KEPT}


def start_afresh():
    shutil.rmtree("results", ignore_errors=True)
    folder.publish(RUN, OLD)
    return add_users_files()


def in_child(work):
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def reaches(step, action, work=lambda: folder.publish(RUN, NEW)):
    """Run `work` in a child, with `action` before that change on disk. False if it has fewer."""
    steps = count()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and next(steps) == step:
            action()

    def watched():
        sys.addaudithook(hook)
        work()
        os._exit(0 if next(steps) > step else 3)

    ending = status(in_child(watched))
    assert ending in (0, 3, -signal.SIGKILL)
    return ending != 3


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def save(path, content):
    """As editors do: a new file takes the name."""
    Path("saving").write_bytes(content)
    Path("saving").replace(path)


def visible():
    return {name: content for name, content in contents(RUN).items() if name[0] != "."}


def assert_tidy():
    assert list(Path("results").iterdir()) == [RUN]
    assert not list(RUN.glob(".*"))


def test_an_open_log_and_a_shell_in_the_folder_outlast_a_refit(project, system):
    project.fit()
    before = add_users_files()
    shell = os.open(RUN, os.O_RDONLY)
    with (RUN / "fit.log").open("w") as log:
        print("before", file=log, flush=True)
        refitted = project.fit(model=NETWORK)
        print("after", file=log)
    assert (RUN / "fit.log").read_bytes() == b"before\nafter\n"
    assert os.access("loss.csv", os.R_OK, dir_fd=shell)
    os.close(shell)
    assert not refitted.has("coefficients.csv")
    assert inodes() == before
    assert (RUN / "notes.txt").stat().st_nlink == 1
    assert_tidy()


def test_a_kill_at_any_step_loses_nothing(system):
    outcomes = set()
    for step in count():
        before = start_afresh()
        if not reaches(step, kill):
            break
        assert [inodes()[name] for name in MINE] == [before[name] for name in MINE]
        seen = visible()
        if system == "exchange":
            assert seen in (OLD | MINE, NEW | MINE)
        if seen["run.json"] == NEW["run.json"]:
            assert seen == NEW | MINE
        # The user carries on in whichever folder the kill left in sight.
        later = {"notes.txt": b"rewritten", "drafts/later.md": b"later"}
        for name, content in later.items():
            save(RUN / name, content)
        before["notes.txt"] = inodes()["notes.txt"]
        folder.finish_interrupted(RUN)
        assert contents(RUN) in (OLD | MINE | later, NEW | MINE | later)
        outcomes.add(contents(RUN)["run.json"])
        assert inodes() == before
        assert_tidy()
    assert len(outcomes) == 2


def test_the_next_fit_clears_up_after_a_kill_at_any_step(system):
    latest = result("latest", "loss.csv")
    for step in count():
        before = start_afresh()
        if not reaches(step, kill):
            break
        folder.check_destination(RUN, list(latest))
        folder.publish(RUN, latest)
        assert contents(RUN) == latest | MINE
        assert not (RUN / "parts").exists()
        assert inodes() == before
        assert_tidy()
    assert step > 10


def test_a_killed_first_result_is_whole_or_absent(project):
    for step in count():
        shutil.rmtree("results", ignore_errors=True)
        if not reaches(step, kill):
            break
        assert not RUN.exists() or contents(RUN) == NEW
        folder.publish(RUN, OLD)
        assert_tidy()
    assert step > 10


def kill_with_the_stand_in_in_sight():
    original = start_afresh()["."]

    def watch(event, _):
        if event == "os.link" and RUN.stat().st_ino != original:
            kill()

    assert status(in_child(lambda: (sys.addaudithook(watch), folder.publish(RUN, NEW)))) < 0


def test_a_kill_at_any_step_of_the_recovery_loses_nothing(project):
    later = {"notes.txt": b"rewritten", "later.md": b"later"}
    for step in count():
        kill_with_the_stand_in_in_sight()
        for name, content in later.items():
            save(RUN / name, content)
        if not reaches(step, kill, lambda: folder.finish_interrupted(RUN)):
            break
        folder.finish_interrupted(RUN)
        assert contents(RUN) == NEW | MINE | later
        assert_tidy()
    assert step > 10


def test_a_file_saved_in_both_folders_keeps_both_versions(project):
    kill_with_the_stand_in_in_sight()
    (hidden,) = Path("results").glob(".*/*/notes.txt")
    save(hidden, b"earlier")
    os.utime(hidden, (1, 1))
    save(RUN / "notes.txt", b"later")
    folder.finish_interrupted(RUN)
    assert (RUN / "notes.txt").read_bytes() == b"later"
    assert [path.read_bytes() for path in RUN.glob("notes.conflict-*.txt")] == [b"earlier"]


@pytest.mark.parametrize("from_inside", [False, True])
def test_what_is_saved_at_any_step_is_kept(system, from_inside):
    saved = {"notes.txt": b"rewritten", "new.txt": b"new", "plots/new.png": b"plot"}
    expected = NEW | MINE | saved | {"drafts/one/paper.md": b"paper, longer"}

    def work():
        # A shell's working folder follows the folder when it moves, which a path does not.
        home = Path.cwd()
        if from_inside:
            os.fchdir(shell)
        place = Path.cwd() if from_inside else RUN
        os.chdir(home)
        (place / "plots").mkdir()
        for name, content in saved.items():
            save(place / name, content)
        with (place / "drafts/one/paper.md").open("ab") as paper:
            paper.write(b", longer")

    for step in count():
        start_afresh()
        shell = os.open(RUN, os.O_RDONLY)
        reached = reaches(step, work)
        os.close(shell)
        if not reached:
            break
        assert contents(RUN) == expected
        assert_tidy()
    assert step > 10


def test_processes_that_publish_at_once_leave_one_whole_result(system):
    before = start_afresh()
    results = [result(label, f"{label}.csv", f"figures/{label}.png") for label in "abc"]

    def publish_often(files):
        for _ in range(30):
            folder.check_destination(RUN, files)
            folder.publish(RUN, files)
            folder.finish_interrupted(RUN)

    children = [in_child(lambda files=files: publish_often(files)) for files in results]
    assert [status(child) for child in children] == [0, 0, 0]
    assert contents(RUN) in [files | MINE for files in results]
    assert inodes() == before
    assert_tidy()


def test_a_sub_folder_that_links_elsewhere_stays_a_link(system):
    folder.publish(RUN, OLD)
    (RUN / "figures").rename("elsewhere")
    (RUN / "figures").symlink_to(Path("elsewhere").resolve())
    folder.publish(RUN, NEW)
    assert (RUN / "figures").is_symlink()
    assert Path("elsewhere/loss.png").read_bytes() == NEW["figures/loss.png"]
    assert_tidy()


def test_an_edited_list_of_files_deletes_nothing_outside_the_folder(system):
    outside = Path("thesis.txt").resolve()
    outside.touch()
    folder.publish(RUN, OLD)
    names = [*OLD, str(outside), "../../thesis.txt", "../../../thesis.txt"]
    (RUN / "run.json").write_text(json.dumps({"format": 1, "files": dict.fromkeys(names, 0)}))
    folder.publish(RUN, NEW)
    assert outside.exists()
    assert contents(RUN) == NEW
