"""numba's compiler, less the work that it would do twice or to no purpose.

By itself it optimises each function and turns it into machine code, and then again within each of
its callers. Here a whole program is optimised once.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, typed_passes, untyped_passes

# For array expressions, closures, `with` and constant branches, which the engine has none of.
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _WholeProgram(codegen.JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        self._linking_libraries += library._linking_libraries if isinstance(library, _Part) else []

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        """The engine's loops are vectorised and unrolled as they are written."""
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        builder = binding.create_pass_builder(self.codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_WholeProgram):
    def finalize(self) -> None:
        self._finalized = True


class EntryPipeline(compiler.CompilerBase):
    library = _WholeProgram

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]


class PartPipeline(EntryPipeline):
    library = _Part
