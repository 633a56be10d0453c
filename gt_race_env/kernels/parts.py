"""Compiling the functions that only kernels call.

numba's `register_jitable` optimises each function with all that it calls, makes machine code of it, and does so again
for each kind of caller. Here a function is translated once for its argument types, and becomes machine code only as
part of an entry point.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global


class _Part(JITCodeLibrary):
    """Code that is only ever linked into its callers."""

    def _optimize_functions(self, ll_module: Any) -> None:
        codegen: Any = self._codegen
        ll_module.data_layout = codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes, builder = codegen._function_pass_manager(opt=1)
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    """An entry point with its parts. They are private to it, so LLVM can drop the arguments that they do not use."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class EntryCompiler(compiler.Compiler):
    """The `pipeline_class` of a function that Python calls."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def register_part(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let kernels call a function, with positional arguments. `options` are those of `numba.njit`."""
    signatures: dict[tuple[Any, ...], Any] = {}

    @global_compiler_lock
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        context = cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True, "no_cpython_wrapper": True})
        flags.no_compile = True
        library = _Part(context.codegen(), function.__qualname__)
        result = compiler.compile_extra(
            cpu_target.typing_context, context, function, arguments, None, flags, {}, library
        )
        context.insert_user_function((function, arguments), result.fndesc, [library])
        return result.signature

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            arguments = tuple(map(types.unliteral, arguments))
            if arguments not in signatures:
                signatures[arguments] = translate(arguments)
            return None if keywords else signatures[arguments]

        def get_impl_key(self, signature: Any) -> Any:
            return function, signature.args

    infer_global(function, types.Function(Call))
