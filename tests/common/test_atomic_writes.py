"""Tests of atomic file replacement."""

import os
import stat

import pytest

from cogarch.common.files import OutputError, replace_atomically, write_file


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX permissions and symbolic links")
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o444], ids=oct)
def test_replacement_preserves_permissions_and_symbolic_link(tmp_path, mode):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(mode)
    link.symlink_to(target)
    with replace_atomically(link) as temporary_path:
        assert temporary_path.stat().st_mode & 0o077 & ~mode == 0
        temporary_path.write_text("new")
    assert link.is_symlink() and target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == mode


def test_failed_sync_preserves_existing_file_and_deletes_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    path = write_file(tmp_path / "a.txt", "old")
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OutputError, match="No space"):
        write_file(path, "new", overwrite=True)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
