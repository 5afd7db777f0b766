"""Translates the compiled modules into the text of one Cython translation unit.

The sources are ordinary typed Python. The translator only declares to Cython what their
annotations already say: records become structs, classes become extension types, functions become
C functions, and a generic container is specialized for each item type.
"""

import ast
import copy
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from string import Template

ALLOCATORS_MODULE = "cogarch.kernel.base.allocators"
C_NUMBER_TYPES = frozendict(int="Int", Int32="Int32", UInt8="UInt8", bool="bint", float="double")
C_FIELD_TYPES = frozendict(bint="Flag")  # A bool field takes one byte.
C_TYPE_SIZES = frozendict(Int32=4, UInt8=1, bint=1)  # Every other type takes 8 bytes.
# The arguments of `cython.exceptval`, by return type.
ERROR_RETURNS = frozendict(pointer="NULL, check=True", Int="-1, check=True", bint="-1, check=False")
MAX_INLINE_NODE_COUNT = 250  # A function with fewer syntax nodes is declared inline.
BUILTIN_TYPES = {"list", "dict", "set"}


class TranslationError(Exception):
    """A compiled module uses a construct that would not compile, or would behave differently."""


def parse_expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def is_record_class(node: ast.ClassDef) -> bool:
    return [ast.unparse(base) for base in node.bases] == ["Record"]


def is_comparison(node: ast.expr) -> bool:
    """Return whether `node` is a comparison, or comparisons joined by `and` and `or`."""
    if isinstance(node, ast.BoolOp):
        return all(map(is_comparison, node.values))
    return isinstance(node, ast.Compare)


def format_c_type(c_type: str) -> str:
    """Return `c_type` as an annotation must spell it in Cython's pure-Python syntax."""
    return f"cython.{c_type}" if c_type in ("double", "bint") else c_type


def build_annotation(c_type: str) -> ast.expr | None:
    return None if c_type == "object" else parse_expression(format_c_type(c_type))


def find_unsupported_construct(node: ast.AST) -> str | None:
    """Return an error message if the translator cannot preserve the meaning of `node`."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            is_plain_function = isinstance(node, ast.FunctionDef) and not name.startswith("__")
            for decorator in map(ast.unparse, node.decorator_list):
                if not (is_plain_function and decorator == "never_raises"):
                    return (
                        f"{name} has the decorator @{decorator}. Compiled code supports only"
                        " @never_raises, on a function that is not a special method."
                    )
            if len(node.type_params) > isinstance(node, ast.ClassDef):
                return f"{name} is generic. Only a class may be, with one type parameter."
        case ast.TypeAlias():
            return "Cython does not support `type` statements. Write the type out."
        case ast.Import() | ast.ImportFrom() if node.is_lazy:
            return "Cython does not support `lazy import`. Use an ordinary import."
    return None


def parse_module(module_name: str, source: str) -> list[ast.stmt]:
    """Return the validated statements of `source`, without docstrings."""
    tree = ast.parse(source, module_name)
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and (message := find_unsupported_construct(node)):
            raise TranslationError(f"{module_name}, line {node.lineno}: {message}")
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return tree.body


class TranslationUnit(ast.NodeTransformer):
    """Translates `sources`, which maps each module's name to its text, in dependency order."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        template = Path(__file__).with_name("allocators.pyx.in").read_text("utf-8")
        self.prelude, *sections = re.split(r"^# template (\w+)\n", template, flags=re.M)
        self.templates = dict(zip(sections[::2], sections[1::2], strict=True))
        self.merged_modules = {ALLOCATORS_MODULE, *sources}
        self.statements = [
            statement
            for module_name, source in sources.items()
            for statement in parse_module(module_name, source)
        ]
        classes = [node for node in self.statements if isinstance(node, ast.ClassDef)]
        self.records = {node.name: node for node in classes if is_record_class(node)}
        self.generics = {node.name: node for node in classes if node.type_params}
        self.class_names = {node.name for node in classes} - set(self.records)
        self.base_class_names = {ast.unparse(base) for node in classes for base in node.bases}
        self.is_in_base_class = False
        self.specializations: dict[str, str] = {}
        self.list_functions: dict[str, str] = {}
        self.constants: dict[str, int] = {}
        self.define_list_functions("BLOCKS", "Block*", "next", "previous")
        self.check_unique_names()

    def check_unique_names(self) -> None:
        """Reject a top-level name with two definitions, since one would replace the other."""
        counts: Counter[str] = Counter()
        for statement in self.statements:
            match statement:
                case (
                    ast.ClassDef(name=name)
                    | ast.FunctionDef(name=name)
                    | ast.AnnAssign(target=ast.Name(name))
                    | ast.Assign(targets=[ast.Name(name)])
                ):
                    counts[name] += 1
        if duplicates := sorted(name for name, count in counts.items() if count > 1):
            raise TranslationError(
                f"The compiled modules share one namespace. Rename {', '.join(duplicates)}."
            )

    def generate_source(self, source_digest: int) -> str:
        """Return the unit's Cython text, which exports `source_digest` as SOURCE_DIGEST."""
        translated = filter(None, map(self.translate_statement, self.statements))
        body = [ast.unparse(statement) for statement in translated]
        lines = [
            self.prelude,
            f"SOURCE_DIGEST = {source_digest}",
            "cdef extern from *:",
            "    pass",
        ]
        lines += [f'    Int {name} "({value}LL)"' for name, value in self.constants.items()]
        for name in self.records:
            lines += [f"cdef struct {name}_fields", f"ctypedef {name}_fields* {name}"]
        lines += [
            f"ctypedef {name}* Array_{name}" for name in [*self.records, "Int", "Int32", "double"]
        ]
        for record in self.records.values():
            lines += self.declare_struct(record)
        lines += [*self.list_functions.values(), *self.specializations.values(), *body, ""]
        return "\n".join(lines)

    def declare_struct(self, record: ast.ClassDef) -> list[str]:
        """Return the declaration of `record`, with its fields sorted by size to avoid padding."""
        fields = [
            (self.resolve_c_type(field.annotation), ast.unparse(field.target))
            for field in record.body
            if isinstance(field, ast.AnnAssign)
        ]
        fields.sort(key=lambda field: C_TYPE_SIZES.get(field[0], 8))
        return [
            f"cdef struct {record.name}_fields:",
            *(f"    {C_FIELD_TYPES.get(c_type, c_type)} {name}" for c_type, name in fields),
        ]

    def define_list_functions(
        self, list_name: str, item_type: str, next_field: str, previous_field: str
    ) -> None:
        """Generate the insert and remove functions of the intrusive list `list_name`."""
        self.list_functions[list_name] = Template(self.templates["IntrusiveList"]).substitute(
            Name=list_name, Item=item_type, next=next_field, previous=previous_field
        )

    def translate_statement(self, node: ast.stmt) -> ast.AST | None:
        """Return the top-level statement `node` in Cython's form, or None to omit it."""
        match node:
            case ast.Expr(ast.Constant()):
                return None
            case ast.ImportFrom(module=module) if module in self.merged_modules:
                return None
            case ast.ClassDef(name=name) if name in self.records or name in self.generics:
                return None
            case ast.AnnAssign(ast.Name(name), ast.Name("Final"), ast.expr() as value):
                self.constants[name] = ast.literal_eval(value)
                if not isinstance(self.constants[name], int):
                    raise TranslationError(
                        f"{name} is Final, so it must be an integer, not {ast.unparse(value)}."
                    )
                return None
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("IntrusiveList"), [item, *fields])):
                self.define_list_functions(name, ast.unparse(item), *map(ast.literal_eval, fields))
                return None
        translated: ast.AST = self.visit(node)
        return ast.fix_missing_locations(translated)

    def resolve_c_type(self, annotation: ast.expr | None) -> str:
        """Return the C type that `annotation` denotes, or "object" for any Python value."""
        match annotation:
            case ast.Name(name) if name in C_NUMBER_TYPES:
                return C_NUMBER_TYPES[name]
            case ast.Name(name) if name in {*self.records, *self.class_names, *BUILTIN_TYPES}:
                return name
            case ast.Subscript(ast.Name("Array"), item):
                return f"Array_{self.resolve_c_type(item)}"
            case ast.Subscript(ast.Name(name), item) if name in {*self.generics, *self.templates}:
                return self.specialize_generic(name, item)
            case ast.Subscript(container):
                return self.resolve_c_type(container)
        return "object"

    def is_pointer_type(self, c_type: str) -> bool:
        return c_type in self.records or c_type.startswith("Array_")

    def specialize_generic(self, generic_name: str, item: ast.expr) -> str:
        """Generate the class `generic_name[item]` on first use, and return its name."""
        item_type = self.resolve_c_type(item)
        name = f"{generic_name}_{item_type}"
        if name in self.specializations:
            return name
        if generic_name in self.templates:
            text = Template(self.templates[generic_name]).substitute(Item=item_type)
        else:
            node = copy.deepcopy(self.generics[generic_name])
            [parameter] = node.type_params
            assert isinstance(parameter, ast.TypeVar)
            for child in ast.walk(node):
                if isinstance(child, ast.Name) and child.id == parameter.name:
                    child.id = ast.unparse(item)
            node.name, node.type_params = name, []
            text = ast.unparse(ast.fix_missing_locations(self.visit(node)))
        self.specializations[name] = text
        return name

    def infer_c_type(self, value: ast.expr) -> str:
        """Return the C type of `value` if it is a constructor call or a constant."""
        match value:
            case ast.Call(ast.Name("Pool"), [record_type]):
                return self.specialize_generic("Pool", record_type)
            case ast.Call(constructor):
                return self.resolve_c_type(constructor)
            case ast.Name(name) if name in self.constants:
                return "Int"
            case ast.UnaryOp(ast.USub(), operand):
                return self.infer_c_type(operand)
            case ast.Constant(constant):
                return C_NUMBER_TYPES.get(type(constant).__name__, "object")
        return "object"

    def infer_attribute_types(self, node: ast.ClassDef) -> dict[str, str]:
        """Return the C type of each attribute that the `__init__` of class `node` sets."""
        attribute_types = {}
        for method in node.body:
            if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                parameter_types = {
                    parameter.arg: self.resolve_c_type(parameter.annotation)
                    for parameter in method.args.args
                }
                for statement in method.body:
                    match statement:
                        case ast.AnnAssign(ast.Attribute(ast.Name("self"), name), annotation):
                            attribute_types[name] = self.resolve_c_type(annotation)
                        case ast.Assign([ast.Attribute(ast.Name("self"), name)], value):
                            parameter_type = parameter_types.get(ast.unparse(value))
                            attribute_types[name] = parameter_type or self.infer_c_type(value)
        return attribute_types

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        declarations = [
            f"{name} = cython.declare({format_c_type(c_type)}, visibility="
            f"{'private' if self.is_pointer_type(c_type) else 'public'!r})"
            for name, c_type in self.infer_attribute_types(node).items()
        ]
        is_base_class = node.name in self.base_class_names
        # Visiting a class can specialize a generic, which visits another class.
        was_in_base_class, self.is_in_base_class = self.is_in_base_class, is_base_class
        self.generic_visit(node)
        self.is_in_base_class = was_in_base_class
        node.body[:0] = ast.parse("\n".join(declarations)).body
        decorators = ["cython.cclass"] if is_base_class else ["cython.final", "cython.cclass"]
        node.decorator_list = list(map(parse_expression, decorators))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        parameter_types = [self.resolve_c_type(argument.annotation) for argument in node.args.args]
        for parameter, c_type in zip(node.args.args, parameter_types, strict=True):
            parameter.annotation = build_annotation(c_type)
        returns_none = isinstance(node.returns, ast.Constant)
        return_type = self.resolve_c_type(node.returns)
        node.returns = build_annotation(return_type)
        self.generic_visit(node)
        if node.name.startswith("__"):
            return node
        is_c_only = any(map(self.is_pointer_type, [return_type, *parameter_types]))
        if is_c_only and returns_none:  # A status code is the cheapest way to propagate an error.
            node.returns, error_return = parse_expression("cython.int"), "-1, check=False"
            for child in ast.walk(node):
                if isinstance(child, ast.Return):
                    child.value = ast.Constant(0)
        else:
            category = "pointer" if self.is_pointer_type(return_type) else return_type
            error_return = ERROR_RETURNS.get(category, "")
        if error_return and node.decorator_list:  # parse_module admits only @never_raises.
            error_return = "check=False"
        decorators = ["cython.cfunc" if is_c_only else "cython.ccall"]
        decorators += [f"cython.exceptval({error_return})"] if error_return else []
        is_short = len(list(ast.walk(node))) < MAX_INLINE_NODE_COUNT
        if is_c_only and is_short and not self.is_in_base_class:
            decorators.append("cython.inline")
        node.decorator_list = list(map(parse_expression, decorators))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.target, ast.Attribute) and node.value:
            return ast.Assign([node.target], node.value)
        node.annotation = parse_expression(format_c_type(self.resolve_c_type(node.annotation)))
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        """Declare the result of a comparison as a C boolean, which Cython would otherwise box."""
        self.generic_visit(node)
        match node:
            case ast.Assign([ast.Name() as name], value) if is_comparison(value):
                return ast.AnnAssign(name, parse_expression("cython.bint"), value, simple=1)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Attribute(ast.Name(name), method) if name in self.list_functions:
                node.func = ast.Name(f"{name}_{method}")
        c_type = self.infer_c_type(node)
        if c_type in self.specializations:
            return parse_expression(f"{c_type}()")
        return self.generic_visit(node)
