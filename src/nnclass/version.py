"""Which nnclass this is."""

import hashlib
from functools import cache
from pathlib import Path
lazy from importlib.metadata import version

__version__ = "0.3.0.dev0"

_SOURCE_SUFFIXES = (".py", ".html", ".csv")  # Code, page templates and built-in data.

# Those that make the digits.
_LIBRARIES = "numpy", "scipy", "pyarrow", "numba", "statsmodels", "lightgbm"


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def code_fingerprint() -> str:
    """Differs whenever the code does, as the version does not between installs from git."""
    package = Path(__file__).parent
    digest = hashlib.sha256()
    names = (path.relative_to(package).as_posix() for path in package.rglob("[!.]*"))
    for name in sorted(name for name in names if name.endswith(_SOURCE_SUFFIXES)):
        content = (package / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(name.encode() + hashlib.sha256(content).digest())
    return digest.hexdigest()
