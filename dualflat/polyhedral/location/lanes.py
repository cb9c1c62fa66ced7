"""Vectors of float32 that a kernel keeps in registers. Uncompiled, they are small arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.compiler import before_compiling

LANES = 64


def load(array: Any, start: int) -> Any:
    """``array[start : start + LANES]`` of a flat float32 array."""
    return array[start : start + LANES].copy()


def store(array: Any, start: int, lanes: Any) -> None:
    """The reverse of `load`."""
    array[start : start + LANES] = lanes


def repeat(number: Any) -> Any:
    """One number in every lane."""
    return np.full(LANES, number, np.float32)


def multiply_add(first: Any, second: Any, third: Any) -> Any:
    """``first * second + third``."""
    return first * second + third


def if_greater(first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """``then if first > second else otherwise``, lane by lane."""
    return np.where(first > second, then, otherwise)


def _register() -> None:
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, models, register_model, type_callable

    vector = ir.VectorType(ir.FloatType(), LANES)

    class Lanes(types.Type):
        pass

    lanes = Lanes("Lanes")
    register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, vector))

    def define(function: Any, typer: Any, *arguments: Any) -> Any:
        type_callable(function)(lambda context: typer)
        return lower_builtin(function, *arguments)

    def address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())

    @define(load, lambda array, start: lanes, types.Array, types.Integer)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args), align=4, typ=vector)

    @define(store, lambda array, start, value: types.none, types.Array, types.Integer, Lanes)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    @define(repeat, lambda number: lanes, types.float32)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = builder.insert_element(vector(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))

    @define(multiply_add, lambda first, second, third: lanes, Lanes, Lanes, Lanes)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    @define(if_greater, lambda first, second, then, otherwise: lanes, *[Lanes] * 4)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])


before_compiling(_register)
