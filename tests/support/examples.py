"""The example projects, and the programs in the manual, as a user would copy them."""

import os
import re
import shutil
import subprocess
import sys

from support.project import REPOSITORY


def copy_example(name, folder):
    """Without what runs of it have left."""
    example = REPOSITORY / "examples" / name
    shutil.copy(example / "etl_pipeline.py", folder.root)
    if (example / "data/sample").exists():
        shutil.copytree(example / "data/sample", folder.root / "data/sample")
    return folder


def copy_program(page, containing, folder):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)
    folder.write("etl_pipeline.py", next(block for block in blocks if containing in block))
    return folder


def run_script(folder, *arguments, status=0, **settings):
    """Run `python etl_pipeline.py` from another folder. Gives all that it printed."""
    command = [sys.executable, folder.root / "etl_pipeline.py", *arguments]
    done = subprocess.run(command, cwd="/", env=os.environ | settings, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr
