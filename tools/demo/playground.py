"""What `--keep` leaves running after the demo has exited, and how it is stopped."""

import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from tools import REPOSITORY
from tools.lab import RELOCATE, Fleet, free_port, wait_until
from tools.lab.programs import hubtether, program

from .narration import heading
from .story import CANARY, GREETING, Story

FOLDER = REPOSITORY / "build/demo"
_PID_FILE = FOLDER / "pids"
_NEWCOMER = "edge-4"  # Has a context, and is left for the reader to enroll.


def keep(fleet: Fleet, story: Story) -> None:
    operator, agents = story.operator, story.scenario.agents
    pids = [agent.pid for agent in agents] + [pid for cluster in fleet.clusters for pid in cluster.pids]
    _PID_FILE.write_text("".join(f"{pid}\n" for pid in pids))
    operator.add_context(_NEWCOMER)
    # The newcomer's agent takes its port from the fleet file, and the default one may be in use on this machine.
    operator.fleet_file["listen"] = f"127.0.0.1:{free_port()}"
    operator.save()

    heading("The servers and agents are still running, but no controllers: new pods will not come. To play:")
    print()
    namespaces = operator.sources_of(CANARY), operator.sources_of(CANARY), operator.apps_of(CANARY)
    for cluster, namespace in zip(fleet.clusters, namespaces):
        kubectl = _words(program("kubectl"), "--kubeconfig", cluster.admin_kubeconfig, "-n", namespace)
        print(f'  {cluster.name.replace("-", "_")}() {{ {kubectl} "$@"; }}')
    files = _words("--config", operator.config_path, "--kubeconfig", operator.kubeconfig)
    # In the worker's folder and in the list of processes, so that stop() ends it.
    run = f"STATE_DIRECTORY=$PWD/state {_words(hubtether())} run --config config.yaml >agent.log 2>&1"
    record, newcomer = f"-n {operator.namespace} configmap {CANARY}", _words(operator.folder / _NEWCOMER)
    print(
        f"""\
  fleet() {{ {_words(hubtether())} fleet "$@" {files}; }}
  agent() {{ {_words(hubtether())} "$@" --config {_words(agents[0].config_file)}; }}    # {CANARY}'s
  start_agent() (cd "$1" && {{ {run} & echo $! >>{_words(_PID_FILE)}; }})

  worker create configmap banner --from-literal 'text=${{hubtether.values.banner:-hello}}' --dry-run=client -o yaml |
    grep -v namespace: | fleet apply banner -f - --stage 50% --soak 2s --yes
  fleet set {CANARY} --value banner=ahoy; sleep 1; worker get configmap banner -o yaml
  fleet apps
  fleet delete banner --yes
  fleet enroll {_NEWCOMER} --out {newcomer}; start_agent {newcomer}; sleep 3; fleet status
  fleet promote hub-a --dry-run

  hub_b patch configmap {GREETING} -p '{{"data": {{"value": "hello from me"}}}}'
  worker delete configmap {GREETING}    # it comes back
  hub_b annotate {record} {RELOCATE}=move/outgoing    # freeze
  agent status
  hub_b annotate {record} {RELOCATE}-    # thaw
  fleet pause --workers {CANARY} --for 5m --yes; fleet resume --workers {CANARY} --yes
  agent diff hub-a
  fleet sync hub-a --yes
  tail {_words(agents[0].log_file)}

To stop it all: ./dev demo --stop"""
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
