"""Gives child processes the pretend device.

The worker and the gate start with `python -I`, which ignores PYTHONPATH. But Python always looks for its virtual
environment beside PYTHONEXECUTABLE. So that names one of our own, which has this one's packages and runs startup.py.
"""

import atexit
import functools
import shutil
import site
import sys
import sysconfig
import tempfile
from pathlib import Path

STARTUP = Path(__file__).resolve().with_name("startup.py")


def environment(*modules):
    """The variables to add for a child, and so for its children. They are good until this process ends.

    A child installs the device when it imports torch. It then imports `modules`, which may lie beside this package.
    """
    return {"PYTHONEXECUTABLE": str(_python()), "PRETEND_CUDA_MODULES": " ".join(modules), "TRITON_INTERPRET": "1"}


@functools.cache
def _python():
    root = Path(tempfile.mkdtemp(prefix="pretend-cuda-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    real, python = Path(sys._base_executable).resolve(), root / "bin/python"
    python.parent.mkdir()
    python.symlink_to(real)
    (root / "pyvenv.cfg").write_text(f"home = {real.parent}\ninclude-system-site-packages = false\n")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
    packages.mkdir(parents=True)
    ours = [folder for folder in sys.path if folder in (*site.getsitepackages(), site.getusersitepackages())]
    lines = [f"import site; site.addsitedir({folder!r})" for folder in ours]
    lines += [str(STARTUP.parents[1]), str(STARTUP.parents[2] / "tools"), "import pretend_cuda_startup"]
    (packages / "pretend_cuda.pth").write_text("\n".join(lines) + "\n")
    (packages / "pretend_cuda_startup.py").symlink_to(STARTUP)
    return python
