"""Two stand-ins for Docker. Each gives the arguments of `Popen` for a command in a service."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.running import free_ports

PORTS = {"postgres": 5432, "prefect": 4200, "mlflow": 5000, "api": 8000}


def _inbox_mount(compose):
    (mount,) = (x for x in compose["services"]["runner"]["volumes"] if x["type"] == "bind")
    return mount


class OnThisMachine:
    """With the file's paths under `folder`, and its hosts on free ports."""

    pause, user = 0.3, os.getuid()

    def __init__(self, compose, folder, environment, settings, model):
        self._data = folder / "data"
        self._data.mkdir()
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        local = {str(PORTS[name]): str(port) for name, port in self.ports.items()}
        text = json.dumps(compose).replace("/data/", f"{self._data}/")
        text = re.sub(rf"0\.0\.0\.0|(?<=[/@])({'|'.join(PORTS)})(?=:)", "127.0.0.1", text)
        text = re.sub(rf'(?<=[:"])({"|".join(local)})\b', lambda old: local[old[0]], text)
        self.compose = json.loads(text)
        self.inbox = Path(_inbox_mount(self.compose)["target"])
        self._environment = environment | settings
        self._environment |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}",
            "PREFECT_HOME": str(folder / "home"),
            "TAGDRIFT_ENCODER__MODEL": str(model),
        }

    def call(self, name, command):
        variables = self._environment | self.compose["services"][name]["environment"]
        return {"args": command, "env": variables, "cwd": self._data}


class InImages:
    """In the containers that `.ci/images` made: as the image's user, with the file's own names."""

    pause, user, ports = 3, 10001, PORTS

    def __init__(self, compose, folder, environment, settings, model):
        self.compose, self._data, self._environment = compose, folder / "data", environment
        self._settings = settings | {"TAGDRIFT_ENCODER__MODEL": "/encoder"}
        self._data.mkdir()
        self._model = shutil.copytree(model, folder / "encoder")
        subprocess.run(["chmod", "-R", "a+rX", self._model], check=True)
        self.inbox = Path(_inbox_mount(compose)["source"])
        self._hosts = folder / "hosts"
        self._hosts.write_text(f"127.0.0.1 localhost {' '.join(PORTS)} {os.uname().nodename}\n")

    def call(self, name, command):
        service = self.compose["services"][name]
        if not (build := service.get("build")):  # PostgreSQL is this machine's
            return {"args": command, "env": self._environment}
        image = "mlflow" if "mlflow" in build["dockerfile"] else build.get("target", "whole")
        mounts = [f"{self._model}:/encoder:ro", f"{self._hosts}:/etc/hosts:ro"]
        mounts += [self._mount(image, volume) for volume in service["volumes"]]
        variables = self._settings | service["environment"]
        options = [f"--volume={mount}" for mount in mounts]
        options += [f"--env={name}={value}" for name, value in variables.items()]
        options += [f"--cap-drop={capability}" for capability in service["cap_drop"]]
        return {"args": ["buildah", "run", "--no-hosts", *options, image, "--", *command]}

    def _mount(self, image, volume):
        """As in Docker, a new volume starts as a copy of the image's folder, with its owner."""
        source = self._data / volume["source"]
        if not source.exists():
            root = subprocess.check_output(["buildah", "mount", image], text=True).strip()
            subprocess.run(["cp", "-a", root + volume["target"], source], check=True)
        return f"{source}:{volume['target']}:{'ro' if volume.get('read_only') else 'rw'}"
