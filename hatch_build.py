"""Puts the root project into the wheel, for `headrace init`."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludeProject(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":  # that install reads the checkout itself
            return
        root = Path(self.root)
        project_files = runpy.run_path(str(root / "src/headrace/cli/template.py"))["project_files"]
        for name, path in project_files(root).items():
            build_data["force_include"][str(path)] = f"headrace/_project/{name}"
