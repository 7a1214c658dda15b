"""Loading the engine's machine code from a cache, and having it compiled when it is not there.

numba's own cache would not do. Loading from it adds half a second to every command, it notices
edits to one source file only, and it runs damaged code.
"""

import hashlib
import os
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from ctypes import CFUNCTYPE, c_double, c_int64
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from llvmlite import binding

from nnclass.errors import FitError
from nnclass.progress import announce, raise_if_cancelled

# The functions of kernels.py, each with its result and its arguments.
KERNELS = {
    "evaluate": CFUNCTYPE(c_double, *[c_int64] * 4),
    "train": CFUNCTYPE(None, *[c_int64] * 5),
    "read": CFUNCTYPE(None, *[c_int64] * 3),
    "predict": CFUNCTYPE(None, *[c_int64] * 5),
    "walk_trees": CFUNCTYPE(None, *[c_int64] * 11),
    "descend_coordinates": CFUNCTYPE(None, *[c_int64] * 9),
}
_ENGINE_FOLDER = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_loading = Lock()


def _hash_sources() -> str:
    digest = hashlib.sha256()
    for path in sorted(_ENGINE_FOLDER.glob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


# Taken on import, so that it describes the code in memory even if the files change later.
SOURCE_HASH = _hash_sources()


def run_kernel(name: str, *arguments: int) -> Any:
    """Call a function of kernels.py, without the interpreter's lock, and return its result."""
    with _loading:
        kernel = _load_kernel(name)
    return kernel(*arguments)


def target_machine() -> Any:
    """LLVM's description of this processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(
        cpu=binding.get_host_cpu_name(), features=cpu_features(), opt=3, jit=True
    )


def cpu_features() -> str:
    """This processor's features, such as "+avx2,-avx512f", or nothing if LLVM cannot tell."""
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:
        return ""


@cache
def _load_kernel(name: str) -> Callable[..., Any]:
    return KERNELS[name](_execution_engine().get_function_address(name))


@cache
def _execution_engine() -> Any:
    """The owner of the loaded code, which must live as long as the process."""
    paths = _cache_paths()
    code = _read_cache(paths)
    if code is None:
        raise_if_cancelled()  # Or threads that waited for an interrupted compile would start anew.
        announce("Compiling the engine; later runs skip this.")
        code = _compile_in_new_process()
        _write_cache(paths, code)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _compile_in_new_process() -> bytes:
    """Run compiler.py. numba's settings hold for a whole process, and this one may be a host's."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment["NUMBA_OPT"] = "0"  # compiler.py optimises the whole program once instead.
    environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    program = "from nnclass.engine.compiler import main; main()"
    outcome = subprocess.run(
        [sys.executable, "-P", "-c", program, SOURCE_HASH],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if outcome.returncode != 0:
        cause = outcome.stderr.strip() or f"exit status {outcome.returncode}"
        raise FitError(
            f"the engine could not be compiled ({cause}).",
            "Check that memory is free and run it again, "
            "or reinstall nnclass in a new virtual environment.",
        )
    # Python's start-up files may print before the compiler does.
    return bytes.fromhex(outcome.stdout.splitlines()[-1])


def _cache_paths() -> list[Path]:
    """The places for the cached code, best first. Its name covers all that it depends on."""
    dependencies = [
        SOURCE_HASH,
        version("numba"),
        version("llvmlite"),
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        cpu_features(),
    ]
    key = hashlib.sha256("\n".join(dependencies).encode()).hexdigest()
    name = f"engine-{key[:16]}.bin"
    chosen_folder = os.environ.get("NUMBA_CACHE_DIR")
    if chosen_folder:
        return [Path(chosen_folder, "nnclass", name)]
    paths = [_ENGINE_FOLDER / "__pycache__" / name]
    with suppress(RuntimeError):  # The user has no home folder.
        paths.append(_user_cache_folder() / "nnclass" / name)
    return paths


def _user_cache_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _read_cache(paths: list[Path]) -> bytes | None:
    """The first copy of the code that matches its checksum, if there is one."""
    for path in paths:
        try:
            content = path.read_bytes()
        except OSError:
            continue
        checksum = content[:_CHECKSUM_BYTES]
        code = content[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    return None


def _write_cache(paths: list[Path], code: bytes) -> None:
    """Store the code and its checksum in the first place that can be written, if any can."""
    for path in paths:
        # Renamed into place, because another process may be reading or writing the same file.
        draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(path)
            return
        except OSError:
            with suppress(OSError):
                draft.unlink()
