import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.install import ROOT

SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


@pytest.fixture
def spawn(install, tmp_path):
    processes = []

    def run(service):
        name, *arguments = shlex.split(SERVICES[service]["command"])
        with (tmp_path / f"{service}-{len(processes)}.log").open("w") as log:
            command = [Path(sys.executable).with_name(name), *arguments]
            ends = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            setting = {"env": install.env, "cwd": tmp_path, "preexec_fn": install.set_up_process}
            processes.append(subprocess.Popen(command, **setting, **ends))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()
