"""The declarations that the translator generates, and the constructs that it rejects."""

import pytest

from compiler.unit import TranslationError, TranslationUnit

RECORD = "class Cell(Record):\n    value: int\n"


def translate_modules(*sources):
    modules = {f"module{index}": source for index, source in enumerate(sources)}
    return TranslationUnit(modules).generate_source(source_digest=7)


@pytest.mark.parametrize("decorator", ["override", "property", "staticmethod", "cache(1)"])
def test_an_unknown_decorator_is_rejected_with_its_location(decorator):
    source = f"class A:\n    @{decorator}\n    def get_size(self) -> int:\n        return 1\n"
    with pytest.raises(TranslationError, match="module0, line 3: get_size") as raised:
        translate_modules(source)
    assert f"@{decorator}" in str(raised.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@dataclass\nclass A:\n    size: int", "A has the decorator @dataclass"),
        ("@dataclass\n" + RECORD, "Cell has the decorator @dataclass"),
        ("class A:\n    @never_raises\n    def __len__(self): ...", "not a special method"),
        ("lazy import json", "`lazy import`"),
        ("lazy from json import loads", "`lazy import`"),
        ("type Size = int", "`type` statements"),
        ("def get_item[Item](item: Item) -> Item: ...", "get_item is generic"),
        ("class Pair[Key, Value]: ...", "Pair is generic"),
        ("RATE: Final = 0.5", "must be an integer, not 0.5"),
    ],
)
def test_a_construct_that_cannot_be_compiled_is_rejected(source, message):
    with pytest.raises(TranslationError, match=message):
        translate_modules(source)


@pytest.mark.parametrize("source", ["def X(): ...", "class X: ...", "X: Final = 1", "X = (1, 2)"])
def test_a_name_that_two_modules_define_is_rejected(source):
    with pytest.raises(TranslationError, match="Rename X"):
        translate_modules(source, source)


def test_only_never_raises_removes_the_exception_check():
    function = "def get_value(cell: Cell) -> int:\n    return cell.value"
    assert "exceptval(-1, check=True)" in translate_modules(RECORD, function)
    assert "exceptval(check=False)" in translate_modules(RECORD, "@never_raises\n" + function)


def test_a_function_is_callable_from_python_unless_its_signature_has_a_pointer():
    assert "cython.ccall" in translate_modules(RECORD, "def get_value(size: int) -> int: ...")
    assert "cython.ccall" not in translate_modules(RECORD, "def get_value(cell: Cell) -> int: ...")


def test_struct_fields_are_sorted_by_size():
    record = "class Cell(Record):\n    a: Cell\n    b: Int32\n    c: bool\n    d: float"
    struct = "cdef struct Cell_fields:\n    Flag c\n    Int32 b\n    Cell a\n    double d\n"
    assert struct in translate_modules(record)


def test_imports_are_removed_only_between_compiled_modules():
    text = translate_modules(RECORD, "from module0 import Cell\nfrom math import exp")
    assert "from math import exp" in text
    assert "module0" not in text


def test_a_top_level_call_is_kept():
    assert "register_type(1)" in translate_modules("register_type(1)")


def test_docstrings_do_not_change_the_unit():
    documented = '"""Module."""\ndef get_size() -> int:\n    """Function."""\n    return 1'
    assert translate_modules(documented) == translate_modules("def get_size() -> int: return 1")
