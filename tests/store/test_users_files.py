"""A write keeps the user's files, and shows readers one whole result, whenever it stops."""

import errno
import json
import os
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import nnclass
from nnclass.store import places, write
from nnclass.store.read import Result
from tests.helpers import NETWORK, ROOT, contents

# Children only publish, so they need none of the locks that this process's threads may hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

RUN = Path("results/run")
MINE = {"notes.txt": b"notes", "figures/mine.png": b"picture", "drafts/one/paper.md": b"paper"}
KEPT = [".", "model", "figures", "drafts", "drafts/one", "empty", "shortcut", "broken", *MINE]
# Audit events that come just before a change on disk.
CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def result(label, *names):
    files = {name: f"{label} {name}".encode() for name in ("metrics.json", "model/a.npz", *names)}
    sizes = {name: len(content) for name, content in files.items()}
    return {"run.json": json.dumps({"format": 1, "files": sizes, "label": label}).encode()} | files


OLD = result("old", "config.yaml", "coefficients.csv", "figures/odds.png", "parts/old.csv")
NEW = result("new", "config.yaml", "loss.csv", "figures/loss.png", "tables/new.csv")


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
    write.publish(RUN, OLD)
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


def reaches(step, action, work=lambda: write.publish(RUN, NEW)):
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


def visible(folder=RUN):
    return {name: content for name, content in contents(folder).items() if name[0] != "."}


def is_part_of(files, whole):
    return files.items() <= whole.items()


def as_read(folder=RUN):
    """Which result a reader gets, having checked that it gets all of that one and no other."""
    run = Result(folder)
    expected = OLD if run.read("run.json") == OLD["run.json"] else NEW
    for name in OLD | NEW:
        if not name.startswith(("parts/", "tables/")):  # A Result has no such folders.
            assert (run.read(name) if run.has(name) else None) == expected.get(name)
    return expected


def assert_tidy():
    assert list(Path("results").iterdir()) == [RUN]
    assert not list(RUN.glob(".*"))


def test_an_open_log_and_a_shell_in_the_folder_outlast_a_refit(project):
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


def test_a_kill_at_any_step_loses_nothing(project):
    outcomes = set()
    for step in count():
        before = start_afresh()
        if not reaches(step, kill):
            break
        seen = visible()
        assert is_part_of(seen, OLD | MINE) or is_part_of(seen, NEW | MINE)
        if "run.json" in seen:
            assert seen in (OLD | MINE, NEW | MINE)
        assert inodes() == before
        later = {"notes.txt": b"rewritten", "drafts/later.md": b"later"}
        for name, content in later.items():
            save(RUN / name, content)
        before["notes.txt"] = inodes()["notes.txt"]
        outcome = as_read()
        assert visible() == outcome | MINE | later
        assert inodes() == before
        outcomes.add(outcome["run.json"])
    assert len(outcomes) == 2


def test_ctrl_c_at_any_step_leaves_one_whole_result(project):
    def interrupt():
        raise KeyboardInterrupt

    def publish():
        with suppress(KeyboardInterrupt):
            write.publish(RUN, NEW)

    for step in count():
        start_afresh()
        if not reaches(step, interrupt, publish):
            break
        assert contents(RUN) in (OLD | MINE, NEW | MINE)
        assert_tidy()
    assert step > 10


def test_the_next_fit_clears_up_after_a_kill_at_any_step(project):
    latest = result("latest", "loss.csv")
    for step in count():
        before = start_afresh()
        if not reaches(step, kill):
            break
        write.check_destination(RUN, list(latest))
        write.publish(RUN, latest)
        assert contents(RUN) == latest | MINE
        assert not (RUN / "parts").exists()
        assert inodes() == before
        assert_tidy()
    assert step > 10


@pytest.mark.parametrize(
    "finds_run",
    [lambda: places.is_run(RUN), lambda: places.runs_in(RUN.parent) == ["run"]],
    ids=["is_run", "runs_in"],
)
def test_a_killed_first_result_is_whole_or_absent(project, finds_run):
    outcomes = set()
    for step in count():
        shutil.rmtree("results", ignore_errors=True)
        if not reaches(step, kill):
            break
        is_there = finds_run()
        assert visible() == (NEW if is_there else {})
        outcomes.add(is_there)
        write.publish(RUN, OLD)
        assert contents(RUN) == OLD
        assert_tidy()
    assert outcomes == {False, True}


def test_a_failed_first_result_leaves_no_folder(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(nnclass.NNClassError, match="No space"):
        write.publish(RUN, NEW)
    assert not RUN.exists()


def kill_before_the_move():
    start_afresh()

    def watch(event, _):
        if event == "os.remove" and (RUN / ".nnclass-ready").exists():
            kill()

    def work():
        sys.addaudithook(watch)
        write.publish(RUN, NEW)

    assert status(in_child(work)) == -signal.SIGKILL


def test_a_kill_at_any_step_of_the_recovery_loses_nothing(project):
    for step in count():
        kill_before_the_move()
        if not reaches(step, kill, lambda: Result(RUN)):
            break
        assert as_read() == NEW
        assert contents(RUN) == NEW | MINE
        assert not (RUN / "parts").exists()
        assert_tidy()
    assert step > 10


def test_a_read_only_copy_is_whole_or_refused(project, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    refusals = []
    for step in count():
        start_afresh()
        if not reaches(step, kill):
            break
        copy = shutil.copytree(RUN, Path(f"copy{step}/run"), symlinks=True)
        with monkeypatch.context() as patch:  # Permissions would not bind root.
            for change in "unlink", "rename", "rmdir", "mkdir":
                patch.setattr(os, change, read_only)
            patch.setattr(shutil, "move", read_only)
            assert places.runs_in(copy.parent) == ["run"]
            try:
                assert as_read(copy) == OLD
            except nnclass.NNClassError as error:
                refusals.append(error.problem)
        assert as_read(copy) == (NEW if refusals else OLD)
    assert refusals
    assert all("cut short" in problem for problem in refusals)


def test_a_reader_during_writes_never_gets_a_mix(project):
    start_afresh()

    def publish_often():
        for files in [NEW, OLD] * 50:
            write.publish(RUN, files)

    child = in_child(publish_often)
    problems = set()
    while os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        assert places.runs_in(RUN.parent) == ["run"]
        try:
            as_read()
        except nnclass.NNClassError as error:
            problems.add(error.problem)
    assert status(child) == 0
    assert problems <= {"this run was replaced or removed after it was opened."}


def test_a_killed_record_of_variants_is_the_old_or_the_new(project):
    def pages(label):
        record = places.VariantsRecord(["model"], {label: [label]}, {})
        return record.beside({"compare.html": label.encode(), f"{label}.png": b"figure"})

    variant = {f"a/{name}": content for name, content in OLD.items()}
    for step in count():
        shutil.rmtree("results", ignore_errors=True)
        write.publish(RUN / "a", OLD)
        write.publish(RUN, pages("old"))
        if not reaches(step, kill, lambda: write.publish(RUN, pages("new"))):
            break
        if step % 2:
            assert places.runs_in(RUN.parent) == ["run/a"]
        (label,) = places.VariantsRecord.read(RUN).labels
        assert visible() == pages(label) | variant
    assert step > 10


def test_a_killed_baseline_is_whole_even_if_opened_at_one_of_its_runs(project):
    place = Path("baseline")
    for root, stored in ("old", "format2"), ("new", "format3"):
        shutil.copytree(ROOT / "tests" / stored / "logistic", f"{root}/varied/a")
        shutil.copytree(ROOT / "tests" / stored / "network", f"{root}/only-{root}")
        record = places.VariantsRecord(["model"], {"a": ["a"]}, {})
        write.publish(Path(root, "varied"), record.beside({}))
        nnclass.baseline(root, out=f"{root}-baseline")
    expected = {2: contents("old-baseline"), 3: contents("new-baseline")}
    formats = set()
    for step in count():
        shutil.rmtree(place, ignore_errors=True)
        shutil.copytree("old-baseline", place)
        if not reaches(step, kill, lambda: nnclass.baseline("new", out=place)):
            break
        stored_format = nnclass.load(place / "varied/a").metrics["format"]
        assert visible(place) == expected[stored_format]
        formats.add(stored_format)
    assert formats == {2, 3}
    assert not (place / "only-old").exists()


def test_what_is_saved_at_any_step_is_kept(project):
    saved = {"notes.txt": b"rewritten", "new.txt": b"new", "plots/new.png": b"plot"}
    expected = NEW | MINE | saved | {"drafts/one/paper.md": b"paper, longer"}

    def work():
        (RUN / "plots").mkdir()
        for name, content in saved.items():
            save(RUN / name, content)
        with (RUN / "drafts/one/paper.md").open("ab") as paper:
            paper.write(b", longer")

    for step in count():
        start_afresh()
        if not reaches(step, work):
            break
        assert contents(RUN) == expected
        assert_tidy()
    assert step > 10


def test_processes_that_publish_at_once_leave_one_whole_result(project):
    before = start_afresh()
    results = [result(label, f"{label}.csv", f"figures/{label}.png") for label in "abc"]

    def publish_often(files):
        for _ in range(30):
            write.check_destination(RUN, files)
            write.publish(RUN, files)
            assert places.is_run(RUN)

    children = [in_child(lambda files=files: publish_often(files)) for files in results]
    assert [status(child) for child in children] == [0, 0, 0]
    assert contents(RUN) in [files | MINE for files in results]
    assert inodes() == before
    assert_tidy()


@pytest.mark.parametrize("target", [Path("elsewhere"), RUN / "pictures"])
def test_a_sub_folder_that_links_elsewhere_stays_a_link(project, target):
    write.publish(RUN, OLD)
    (RUN / "figures").rename(target)
    (RUN / "figures").symlink_to(target.resolve())
    write.publish(RUN, NEW)
    assert (RUN / "figures").is_symlink()
    assert (target / "loss.png").read_bytes() == NEW["figures/loss.png"]
    assert_tidy()


def test_an_edited_list_of_files_deletes_nothing_outside_the_folder(project):
    outside = Path("thesis.txt").resolve()
    outside.touch()
    write.publish(RUN, OLD)
    names = [*OLD, str(outside), "../../thesis.txt", "../../../thesis.txt"]
    (RUN / "run.json").write_text(json.dumps({"format": 1, "files": dict.fromkeys(names, 0)}))
    write.publish(RUN, NEW)
    assert outside.exists()
    assert contents(RUN) == NEW
