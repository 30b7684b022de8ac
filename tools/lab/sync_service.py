"""A running `hubtether fleet sync --watch`, for the benchmark, the soak and the demo."""

import http.client
import json
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Self

from tools.lab import Hub, Json, Operator, free_port, wait_until
from tools.lab.programs import hubtether
from tools.lab.waiting import PATIENCE


class SyncService:
    """With the operator's files, or another kubeconfig. It can be started again, with the same port and log."""

    def __init__(self, operator: Operator, kubeconfig: Path | None = None) -> None:
        self._port = free_port()
        self._files = "--config", operator.config_path, "--kubeconfig", kubeconfig or operator.kubeconfig
        self._log_file = operator.folder / f"sync-{self._port}.log"
        self._log_file.touch()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.kill()

    def start(self) -> None:
        """Unless it runs. Waits until it has listed each hub, or found it down."""
        if self._process is None:
            with self._log_file.open("ab") as log:
                self._process = subprocess.Popen(
                    [hubtether(), "fleet", "sync", "--watch", "--listen", f"127.0.0.1:{self._port}", *self._files],
                    env={"HOME": str(self._log_file.parent)},  # No proxy is inherited.
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
        wait_until("`fleet sync --watch` to be ready", self._is_ready, 3 * PATIENCE)

    def stop(self) -> None:
        """SIGTERM. Raises unless it ends cleanly."""
        if self._process:
            self._process.terminate()
            if (status := self._process.wait(PATIENCE)) != 0:
                raise AssertionError(f"`fleet sync --watch` ended with status {status}:\n{self.log()[-2000:]}")
            self._process = None

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError("`fleet sync --watch` is not running")
        return self._process.pid

    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def hub(self, hub: Hub) -> Json:
        """A hub's entry in /status."""
        return dict(next(each for each in json.loads(self._get("/status")[1])["hubs"] if each["name"] == hub.name))

    def backlog(self, hub: Hub) -> Json:
        """Whatever keeps that hub from being in step."""
        status = self.hub(hub)
        return {key: status[key] for key in ("error", "pending", "failed", "leftAlone", "problems") if status[key]}

    def _is_ready(self) -> bool:
        try:
            return self._get("/readyz")[0] == 200
        except ConnectionError:
            return False

    def _get(self, path: str) -> tuple[int, bytes]:
        if self._process and (status := self._process.poll()) is not None:
            raise AssertionError(f"`fleet sync --watch` ended by itself, status {status}:\n{self.log()[-2000:]}")
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
