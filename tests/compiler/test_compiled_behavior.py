"""A module behaves the same compiled and uncompiled."""

import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from os import environ
from pathlib import Path
from random import Random
from sysconfig import get_config_var

import pytest

from cogarch.kernel.base.allocators import NULL, Pool
from compiler.unit import TranslationUnit

SAMPLE_PATH = Path(__file__).with_name("sample_module.py")


def import_file(path):
    specification = spec_from_file_location("sample_module", path)
    module = module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.fixture(scope="module", params=["uncompiled", "compiled"])
def sample(request, tmp_path_factory):
    if request.param == "uncompiled":
        return import_file(SAMPLE_PATH)
    unit = TranslationUnit({"sample_module": SAMPLE_PATH.read_text("utf-8")})
    path = tmp_path_factory.mktemp("unit") / "sample_module.pyx"
    path.write_text(unit.generate_source(0), "utf-8")
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "--quiet", path.name]
    subprocess.run(command, cwd=path.parent, env=environ | {"CFLAGS": "-O0 -w"}, check=True)
    return import_file(path.with_suffix(get_config_var("EXT_SUFFIX")))


@pytest.mark.parametrize("seed", range(5))
def test_an_intrusive_list_agrees_with_a_python_list(sample, seed):
    generator, cells, expected = Random(seed), sample.CellList(), []
    for _ in range(300):
        value = generator.randrange(-10, 10) * 2**40
        if value in expected:
            expected.remove(value)
            cells.remove_value(value)
        else:
            expected.insert(0, value)
            cells.add_value(value)
        assert cells.list_values() == expected
        assert (cells.get_total(), cells.pool.live_count) == (sum(expected), len(expected))


def test_a_reused_record_is_zeroed(sample):
    assert sample.CellList().read_reused_record() == (0, 0, 0, 0.0, False)


def test_a_generic_class_holds_records_and_numbers(sample):
    cells = sample.CellList()
    cells.add_value(5)
    assert cells.read_through_buffers(0.25) == (5, 0.25)


def test_an_overridden_method_is_dispatched_dynamically(sample):
    cells = sample.CellList()
    cells.add_value(5)
    assert [cells.apply_hook(hook) for hook in (sample.Hook(), sample.DoublingHook())] == [5, 10]


@pytest.mark.parametrize("return_type", ["none", "int", "bool", "float", "record"])
def test_an_exception_propagates_through_a_c_function(sample, return_type):
    with pytest.raises(ZeroDivisionError):
        sample.CellList().call_c_function(return_type, lambda: 1 / 0)


@pytest.mark.parametrize(
    ("return_type", "expected"), [("none", None), ("int", -1), ("float", -1.0), ("record", True)]
)
def test_a_result_equal_to_the_error_sentinel_is_not_an_error(sample, return_type, expected):
    assert sample.CellList().call_c_function(return_type, lambda: None) == expected


def test_use_after_free_raises_when_uncompiled():
    pool = Pool(import_file(SAMPLE_PATH).Cell)
    cell = pool.allocate_record()
    assert (cell.value, cell.next) == (0, NULL)
    pool.free_record(cell)
    with pytest.raises(ReferenceError, match="value was read"):
        _ = cell.value
    with pytest.raises(ReferenceError, match="value was written"):
        cell.value = 1
