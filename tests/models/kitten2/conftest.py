import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import CLIP_TEXT, SAMPLED, SHORT


@pytest.fixture(scope="session")
def kittenmls(standin, clip, tmp_path_factory):
    """The samples of kittenml's own generate, from one process that runs none of our code."""
    out = tmp_path_factory.mktemp("reference")
    requests = {"plain": SHORT, "cloned": SHORT | {"reference": str(clip), "reference_text": CLIP_TEXT}, **SAMPLED}
    script = [sys.executable, "-I", Path(__file__).with_name("kittenml_reference.py"), standin, out]
    subprocess.run(script, input=json.dumps(requests), text=True, check=True)
    return {name: np.fromfile(out / name, "f4") for name in requests}
