"""What `sluice profile` counts for a JAX function."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from gpu_programs import Program


def profile_of(path: Path) -> Any:
    """The command's JSON for a saved program."""
    command = [sys.executable, "-m", "sluice", "profile", str(path), "--json"]
    return json.loads(subprocess.check_output(command))


def profile(program: Program) -> Any:
    """The same for what Sluice compiles the function to."""
    with tempfile.TemporaryDirectory() as folder:
        with mock.patch.dict(os.environ, SLUICE_DUMP=folder):
            # A new function each time, since JAX would not compile one twice.
            jitted = jax.jit(lambda *xs: program.function(*xs))
            jitted.lower(*program.arguments).compile()
        (path,) = Path(folder).glob("*.binpb")
        return profile_of(path)
