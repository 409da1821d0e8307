import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def passes(missing):
    """Runs a validator, which must succeed, and returns all that it printed."""

    def run(program, *words, **options):
        if not shutil.which(program):
            missing(f"{program} is not installed")
        result = subprocess.run([program, *map(str, words)], capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
