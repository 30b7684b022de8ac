"""A real image registry on loopback, and the two images that the lab makes of busybox."""

import json
import shutil
import subprocess
import tarfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from tools.lab import free_port, wait_until
from tools.lab.programs import program


class Registry:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder = folder
        storage = {"filesystem": {"rootdirectory": str(folder / "storage")}}
        config = folder / "config.yaml"
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": self.address}}))
        with (folder / "registry.log").open("wb") as log:
            command: list[str | Path] = [program("docker-registry"), "serve", config]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_ready(self) -> None:
        wait_until("the registry to answer", self._answers, timeout=60)

    def push_busybox(self, busybox: Path, *images: str) -> None:
        """Each NAME:TAG sleeps for ever, unless a pod gives it a command. That is all that a pause image must do."""
        layer, layout = self._folder / "layer.tar", self._folder / "layout"
        with tarfile.open(layer, "w") as archive:
            archive.add(busybox, "bin/busybox")
        _run("umoci", "init", "--layout", layout)
        _run("umoci", "new", "--image", layout)
        _run("umoci", "raw", "add-layer", "--image", layout, layer)
        command = [f"--config.cmd={word}" for word in ("sleep", "inf")]
        _run("umoci", "config", "--image", layout, "--config.entrypoint=/bin/busybox", "--config.user=65535", *command)
        for image in images:
            self.push(f"oci:{layout}", image)
        shutil.rmtree(layout)

    def push(self, source: str, image: str) -> None:
        """`source` is in skopeo's notation. An index goes whole, and the node chooses its architecture."""
        _run(
            "skopeo",
            "copy",
            "--all",
            "--src-tls-verify=false",
            "--dest-tls-verify=false",
            source,
            f"docker://{self.address}/{image}",
        )

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            try:
                connection.request("GET", "/v2/")
                return connection.getresponse().status == 200
            except OSError:
                return False


def _run(name: str, *arguments: str | Path) -> None:
    subprocess.run([program(name), *arguments], check=True, stdout=subprocess.DEVNULL)
