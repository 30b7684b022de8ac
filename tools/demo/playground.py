"""What `--keep` leaves running after the demo has exited, and how it is stopped."""

import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from tools import REPOSITORY
from tools.lab import RELOCATE, Fleet, wait_until
from tools.lab.programs import hubtether, program
from tools.lab.scenario import RECORD_NAME

from .story import GREETING, Story, heading

FOLDER = REPOSITORY / "build/demo"
_PID_FILE = FOLDER / "pids"


def keep(fleet: Fleet, story: Story) -> None:
    pids = [story.agent.pid, *(pid for cluster in fleet.clusters for pid in cluster.pids)]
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
  tail {_words(story.agent.log_file)}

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
