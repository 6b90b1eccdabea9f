"""Makes the code of a function whose branches and loops call the runtime."""

from __future__ import annotations

import ast
import copy
import functools
from types import CodeType

from .._record import source
from . import runtime
from .nodes import RUNTIME, Constants, definition, name, never, parameters, parameters_of, placed
from .sites import CannotRewrite, Key
from .statements import Statements

_FUNCTION, _OUTER = "_tg_function", "_tg_outer"


@functools.lru_cache(maxsize=512)
def rewritten(code: CodeType, filename: str, taking_rest: frozenset[Key]) -> CodeType:
    """Code for the same function, with the same lines. Raises CannotRewrite."""
    original, statement = source.definition(code), source.top_statement(code)
    if original is None or statement is None:
        raise CannotRewrite("its source cannot be found")
    node = copy.deepcopy(original)
    body: list[ast.stmt] = (
        node.body if isinstance(node.body, list) else [placed(ast.Return(node.body), node.body)]
    )
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for parameter in parameters_of(arguments):
        parameter.annotation = None
    function = placed(definition(_FUNCTION, arguments, body), node)
    constants = Constants(filename)
    Statements(function, code.co_name, constants, taking_rest, frozenset()).rewrite()
    function.lineno, function.col_offset = code.co_firstlineno, 0
    # It must close over the same names, since it gets the function's own cells.
    function.body.insert(0, never([ast.Expr(name(one)) for one in code.co_freevars], function))

    top: ast.stmt = definition(_OUTER, parameters(*code.co_freevars), [function])
    if class_name := _class_around(statement, original):  # which mangles private names
        owner = ast.parse(f"class {class_name}: pass").body[0]
        assert isinstance(owner, ast.ClassDef)
        owner.body, top = [top], owner
    try:
        module = source.compiled([placed(top, function)], code)
    except (SyntaxError, ValueError) as error:
        raise CannotRewrite(f"its rewritten form does not compile: {error}") from None
    made = next(one for one in source.nested_code(module) if one.co_name == _FUNCTION)
    if made.co_freevars != code.co_freevars:
        raise CannotRewrite("its rewritten form closes over other variables")
    objects = {RUNTIME: runtime, **constants.objects}
    linked = _linked(made, objects, source.Origin(code, statement))
    return linked.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _linked(code: CodeType, objects: dict[str, object], origin: source.Origin) -> CodeType:
    """Puts the objects in the place of their names, and adds what `source` looks for."""

    def linked(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant, objects, origin)
        return objects.get(constant, constant) if isinstance(constant, str) else constant

    return code.replace(co_consts=(*map(linked, code.co_consts), origin))


def _class_around(statement: ast.AST, wanted: source.Function) -> str | None:
    around = source.on_line(statement, wanted.lineno)
    return next((one.name for one in reversed(list(around)) if isinstance(one, ast.ClassDef)), None)
