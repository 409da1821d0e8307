"""What the compiler needs of numba's private parts, and where it caches."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import expert_pool
from expert_pool.experts.phrases import learning
from expert_pool.kernels import compiler

PROGRAM = """
import numpy as np
from expert_pool.kernels.hash_table import hash_table, insert_all
assert hash_table(np.array([(7,)], [("key", "u8")]), 1)["key"].tolist() == [7, 0]
print(len(insert_all.stats.cache_hits))
"""


def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes():
    stamp = learning.learn._cache._cache_file._source_stamp
    assert stamp == compiler._source_stamp(learning.__name__)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules["expert_pool.kernels.intrinsics"], "__file__", __file__)
        patch.setattr(compiler, "_source_stamp", compiler._source_stamp.__wrapped__)
        assert compiler._source_stamp(learning.__name__) != stamp


@pytest.mark.parametrize(("mode", "hits"), [(0o700, ["0", "1"]), (0o777, ["0", "0"])])
def test_with_nowhere_usual_to_cache_only_a_private_temporary_folder_is_used(tmp_path, mode, hits):
    # A file where a folder should be stops root too, as permissions would not.
    install = tmp_path / "install" / "expert_pool"
    shutil.copytree(Path(expert_pool.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (install / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    (folder := tmp_path / f"expert-pool-kernels-{os.getuid()}").mkdir()
    folder.chmod(mode)
    options = {"cwd": install.parent, "env": {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}}
    runs = [
        subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, **options).strip() for _ in hits
    ]
    assert (runs, any(folder.iterdir())) == (hits, mode == 0o700)
