"""Only cogarch/common/files.py may write a file directly."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WRITING_METHODS = {"write_bytes", "write_text", "to_csv", "write_graphml", "copyfile", "tofile"}


def is_direct_write(call):
    """Return whether the AST node `call` opens a file for writing."""
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if name not in ("open", "savefig", *WRITING_METHODS):
        return False
    if name == "open":
        arguments = [*call.args, *(item.value for item in call.keywords if item.arg == "mode")]
        modes = [item.value for item in arguments if isinstance(item, ast.Constant)]
        return any(set(mode) <= set("rwaxbt+") and set(mode) & set("wax+") for mode in modes)
    if name == "savefig":  # Allowed into a buffer, which requires a format.
        return not any(keyword.arg == "format" for keyword in call.keywords)
    owner = ast.unparse(call.func).rpartition(".")[0]
    return not (owner in ("", "self") or owner.endswith("printer") or "replace_atomically" in owner)


@pytest.mark.parametrize(
    "source", ["open(path, 'w')", "path.open(mode='ab')", "path.write_text('')", "f.savefig(path)"]
)
def test_direct_write_is_detected(source):
    assert is_direct_write(ast.parse(source, mode="eval").body)


def test_no_module_writes_a_file_directly():
    assert [
        f"{path}:{node.lineno}"
        for path in [*ROOT.glob("cogarch/**/*.py"), *ROOT.glob("domains/**/*.py")]
        if path != ROOT / "cogarch/common/files.py"
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and is_direct_write(node)
    ] == []
