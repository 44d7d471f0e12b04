import os

import pytest

from portfire.engine.triggers.folder import Folder
from portfire.engine.triggers.place import Unreachable
from portfire.workflows.triggering.names import Selection
from portfire.workflows.triggers import Trigger


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return Folder(str(tmp_path / "in"), Selection(Trigger(), []))


def changes(folder, *args, **options):
    return sorted(file.path for file in folder.changes(*args, **options))


def test_only_what_has_changed_is_reported(folder, tmp_path):
    (tmp_path / "in/x").mkdir()
    for name in ("a", "b", "x/c"):
        (tmp_path / "in" / name).write_text("1")
    assert changes(folder) == ["a", "b", "x/c"]
    assert changes(folder) == []
    (tmp_path / "in/x/d").write_text("1")
    assert changes(folder, {"a", "gone"}, thorough=False) == ["a", "x/d"]
    (tmp_path / "in/b").write_text("22")
    assert changes(folder) == ["b"]


def test_links_to_files_are_followed_and_no_others(folder, tmp_path):
    (tmp_path / "real").write_text("12345")
    for name, target in (("file", "../real"), ("up", ".."), ("broken", "nowhere"), ("loop", "loop")):
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo(tmp_path / "in/pipe")
    assert [(file.path, file.size) for file in folder.changes()] == [("file", 5)]
    assert folder.problem is None


def test_a_marker_left_by_an_earlier_version_does_not_count(folder, tmp_path):
    (tmp_path / "in/a").write_text("1")
    (tmp_path / "in/a.done").touch()
    assert [folder.marked(file) for file in folder.changes()] == [True]
    while (tmp_path / "in/a").stat().st_mtime <= (tmp_path / "in/a.done").stat().st_ctime:
        (tmp_path / "in/a").write_text("22")
    assert [folder.marked(file) for file in folder.changes()] == [False]


def test_a_missing_folder_is_not_an_empty_one(folder, tmp_path):
    (tmp_path / "in").rmdir()
    with pytest.raises(Unreachable, match="No such file"):
        changes(folder)
    with pytest.raises(Unreachable):
        folder.stamp("a")
