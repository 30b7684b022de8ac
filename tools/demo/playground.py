"""What `--keep` leaves running after the demo has exited, and how it is stopped."""

import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from tools import REPOSITORY
from tools.lab import RELOCATE, Fleet, Operator, wait_until
from tools.lab.programs import hubtether, program
from tools.lab.scenario import RECORD_NAME

from .enrolled import NEWCOMER, WORKERS
from .story import GREETING, Story, heading

FOLDER = REPOSITORY / "build/demo"
_PID_FILE = FOLDER / "pids"


def keep(fleet: Fleet, story: Story, operator: Operator) -> None:
    pids = [agent.pid for agent in story.scenario.agents] + [pid for cluster in fleet.clusters for pid in cluster.pids]
    _PID_FILE.write_text("".join(f"{pid}\n" for pid in pids))

    heading("Everything is still running. To play with it:")
    print()
    for site in (story.hub_a, story.hub_b, story.worker):
        kubectl = _words(program("kubectl"), "--kubeconfig", site.cluster.admin_kubeconfig, "-n", site.namespace)
        print(f'  {site.name.replace("-", "_")}() {{ {kubectl} "$@"; }}')
    print(
        f"""\
  agent() {{ {_words(hubtether())} "$@" --config {_words(story.agent.config_file)}; }}

  agent status
  worker get configmap {GREETING} -o yaml
  hub_b patch configmap {GREETING} -p '{{"data": {{"value": "hello from me"}}}}'
  worker delete configmap {GREETING}    # it comes back
  hub_b annotate cluster {RECORD_NAME} {RELOCATE}=move/outgoing    # freeze
  hub_b annotate cluster {RECORD_NAME} {RELOCATE}-    # thaw
  agent pause --for 5m; agent resume
  agent diff hub-a
  agent promote hub-a --kubeconfig {_words(story.hub_a.cluster.admin_kubeconfig)}
  agent holds
  tail {_words(story.agent.log_file)}"""
    )
    _print_fleet_commands(operator)
    print("\nTo stop it all: ./dev demo --stop")


def _print_fleet_commands(operator: Operator) -> None:
    files = _words("--config", operator.config_path, "--kubeconfig", operator.kubeconfig)
    # In the worker's folder and in the list of processes, so that stop() ends it.
    run = f"STATE_DIRECTORY=$PWD/state {_words(hubtether())} run --config config.yaml >agent.log 2>&1"
    heading(f"Two more workers, {' and '.join(WORKERS)}, are enrolled as a fleet on the same clusters. To run it:")
    print(
        f"""
  fleet() {{ {_words(hubtether())} fleet "$@" {files}; }}
  start_agent() (cd "$1" && {{ {run} & echo $! >>{_words(_PID_FILE)}; }})

  fleet status
  fleet promote hub-b --dry-run
  fleet promote hub-b --yes
  worker get configmap {GREETING} -o yaml -n {operator.apps_of(WORKERS[0])}
  fleet promote hub-a --yes    # and back
  fleet enroll {NEWCOMER} --out {_words(operator.folder / NEWCOMER)}
  start_agent {_words(operator.folder / NEWCOMER)}; sleep 3; fleet status
  fleet remove {NEWCOMER} --yes"""
    )


def stop() -> None:
    """Ends a kept demo, if there is one, and removes its files."""
    pids = [int(line) for line in _PID_FILE.read_text().split()] if _PID_FILE.exists() else []
    for pid in filter(_belongs_to_demo, pids):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until("the demo's processes to end", lambda: not any(map(_belongs_to_demo, pids)))
    shutil.rmtree(FOLDER, ignore_errors=True)


def _belongs_to_demo(pid: int) -> bool:
    """The number may have gone to another process since."""
    try:
        return Path(f"/proc/{pid}/cwd").readlink().is_relative_to(FOLDER.resolve())
    except OSError:
        return False


def _words(*words: str | Path) -> str:
    return shlex.join(map(str, words))
