"""The program under test, seen only from outside: its process, its HTTP port and its commands."""

import copy
import http.client
import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import yaml

from .client import Json
from .ports import free_port
from .programs import hubtether
from .waiting import PATIENCE, wait_for_value, wait_until

_SANITIZER_REPORT = re.compile(r"^.*(?:ERROR: \w+Sanitizer|: runtime error: )", re.MULTILINE)
# Settings of the developer's machine that would lead the agent away from the lab.
_NOT_INHERITED = re.compile(r"(?i)(https?|all|no)_proxy|kubeconfig|kubernetes_.*|notify_socket|watchdog_.*")


def run_hubtether(
    *arguments: str | Path, env: Mapping[str, str] | None = None, program: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs one command to its end. Any exit status is returned; a crash or a sanitizer's report raises."""
    result = subprocess.run(
        [program or hubtether(), *arguments],
        env=_environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    _reject_sanitizer_report(result.stderr)
    if result.returncode < 0:
        raise AssertionError(f"hubtether died of signal {-result.returncode}:\n{result.stderr}")
    return result


class Agent:
    """One `hubtether run`. It can be started again after it ends, with the same port and log."""

    def __init__(self, config: Json, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.port = free_port()
        self.config = {"listen": f"127.0.0.1:{self.port}", **copy.deepcopy(config)}
        self.config_file = folder / f"agent-{self.port}.yaml"
        self.log_file = folder / f"agent-{self.port}.log"
        self.env = dict(env or {})
        self.program = hubtether()  # What launch() and command() run.
        self.stderr: int | None = None  # A file descriptor for launch() to use instead of the log file.
        self._process: subprocess.Popen[bytes] | None = None
        self.log_file.touch()
        self.save_config()

    def save_config(self) -> None:
        """Replaces the config file with `self.config`, atomically."""
        draft = self.config_file.with_suffix(".new")
        draft.write_text(yaml.safe_dump(self.config, sort_keys=False))
        draft.replace(self.config_file)

    def reload(self) -> None:
        """Saves the config and sends SIGHUP."""
        self.save_config()
        self.send_signal(signal.SIGHUP)

    def launch(self) -> None:
        """Starts the process, and does not wait."""
        if self._process:
            raise RuntimeError("the agent is already running")
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                [self.program, "run", "--config", self.config_file],
                cwd=self.config_file.parent.parent,  # Not the config's folder, where relative paths must start.
                env=_environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log if self.stderr is None else self.stderr,
            )

    def start(self) -> None:
        self.launch()
        self.wait_until_listening()

    def stop(self) -> None:
        """SIGTERM, so that LeakSanitizer runs. Raises unless the agent was alive and ends cleanly."""
        if self._process is None:
            return
        process = self._process
        try:
            self._require_alive()
            process.terminate()
            process.send_signal(signal.SIGCONT)
            if (status := process.wait(PATIENCE)) != 0:
                raise AssertionError(f"SIGTERM ended the agent with status {status}")
        finally:
            self.kill()

    def kill(self) -> None:
        """SIGKILL. The Lease stays taken until it runs out."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        _reject_sanitizer_report(self.log())

    def restart(self) -> None:
        self.stop()
        self.start()

    def send_signal(self, number: signal.Signals) -> None:
        os.kill(self.pid, number)

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError("the agent is not running")
        return self._process.pid

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs `hubtether ARGUMENTS` with this agent's config, whether or not the agent runs."""
        return run_hubtether(*arguments, "--config", self.config_file, env=self.env, program=self.program)

    def http(self, path: str, method: str = "GET") -> tuple[int, str]:
        self._require_alive()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def status(self) -> Json:
        return dict(json.loads(self.http("/status")[1]))

    def metrics(self) -> dict[str, float]:
        """Samples by their names as exposed, such as 'hubtether_phase{phase="Frozen"}'."""
        lines = self.http("/metrics")[1].splitlines()
        samples = (line.rpartition(" ") for line in lines if line and not line.startswith("#"))
        return {series: float(value) for series, _, value in samples}

    def metric(self, name: str, /, **labels: str) -> float | None:
        """The sum of the series that have these labels, or None if there is none."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        values = [
            value
            for series, value in self.metrics().items()
            if series.partition("{")[0] == name and all(label in series for label in wanted)
        ]
        return sum(values) if values else None

    def phase(self) -> tuple[str, str | None]:
        """The phase and the active hub."""
        status = self.status()
        return status["phase"], status["active"]

    def hub(self, name: str) -> Json:
        """A hub's entry in /status, empty if it has none yet."""
        return _named(self.status().get("hubs", []), name)

    def rule(self, name: str) -> Json:
        """A sync rule's entry in /status, empty if it has none yet."""
        return _named(self.status().get("sync", []), name)

    def count(self, field: str) -> int:
        """objects, pending, failed or held, over all rules."""
        return sum(rule[field] for rule in self.status().get("sync", []))

    def problems(self) -> list[Json]:
        return [problem for rule in self.status().get("sync", []) for problem in rule.get("problems", [])]

    def wait_until_listening(self) -> None:
        wait_until("the agent's HTTP port", self._is_listening)

    def wait_for_phase(self, phase: str, hub: str | None = None, timeout: float = PATIENCE) -> None:
        wait_for_value("the phase", self.phase, (phase, hub), timeout)

    def wait_for_verdict(self, hub: str, verdict: str) -> None:
        wait_for_value(f"{hub}'s verdict", lambda: self.hub(hub).get("verdict"), verdict)

    def wait_for_count(self, field: str, expected: int) -> None:
        wait_for_value(f'the count "{field}"', lambda: self.count(field), expected)

    def wait_until_settled(self, timeout: float = PATIENCE) -> None:
        """Until it is ready and has nothing pending."""
        wait_for_value(
            "(/readyz, pending)", lambda: (self.http("/readyz")[0], self.count("pending")), (200, 0), timeout
        )

    def _is_listening(self) -> bool:
        try:
            return self.http("/healthz")[0] == 200
        except ConnectionError:
            return False

    def _require_alive(self) -> None:
        if self._process and self._process.poll() is not None:
            raise AssertionError(f"the agent ended by itself, status {self._process.returncode}:\n{self.log()[-2000:]}")


def _named(entries: list[Json], name: str) -> Json:
    return next((entry for entry in entries if entry["name"] == name), {})


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NOT_INHERITED.fullmatch(name)}
    return {"UBSAN_OPTIONS": "print_stacktrace=1", **inherited, **(extra or {})}


def _reject_sanitizer_report(output: str) -> None:
    if found := _SANITIZER_REPORT.search(output):
        raise AssertionError(f"a sanitizer reported:\n{output[found.start():][:8000]}")
