import shutil
import subprocess
import sys
from pathlib import Path

import tocsin

KERNEL = """
from tocsin.core.compiled import kernel
from tocsin.middle import SIZE

@kernel
def size():
    return SIZE
"""


def test_a_cached_kernel_follows_a_constant_that_it_imports(tmp_path):
    (package := tmp_path / "tocsin" / "core").mkdir(parents=True)
    shutil.copy(Path(tocsin.__file__).parent / "core" / "compiled.py", package)
    for name, text in {"__init__": "", "kernel": KERNEL, "middle": "from tocsin.sizes import SIZE"}.items():
        (package.parent / f"{name}.py").write_text(text)
    ask = [sys.executable, "-Bc", "from tocsin.kernel import size; print(size(), len(size.stats.cache_hits))"]
    for size, expected in ((1, "1 0"), (1, "1 1"), (2, "2 0")):
        (package.parent / "sizes.py").write_text(f"SIZE = {size}")
        assert subprocess.check_output(ask, cwd=tmp_path, text=True).strip() == expected
