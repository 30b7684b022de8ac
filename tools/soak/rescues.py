"""Rounds of the worst day: the sync falls behind, the Active is killed, and the standby is promoted and rescued."""

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from random import Random

from tools.bench.enrolled import wait_for_verdict
from tools.lab.sync_service import SyncService
from tools.lab import Fleet, Json, Operator, Scenario, wait_for_value

from .judge import Found, Judge, Place
from .sources import Source, Sources, add_rules
from .witness import PATIENCE

_STRETCHES = 3  # Of changes in a round, each with its own fault of the sync.
_MOST_CHANGES = 20  # In a stretch.
_PAUSES = (0, 0, 0.02, 0.05, 0.1, 0.1, 0.3, 1.3)  # Seconds after a change. Only the longest lets a prune through.
_RESTART_CHANCE = 0.3  # That an agent restarts between the kill and the promotion.
_LOG_LINES_SHOWN = 25


def run(rounds: int, workers: int, seed: int, *, rescued: bool) -> int:
    print(f"{rounds} rescues from {workers} workers, from seed {seed}", flush=True)
    with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
        soak = _Rescues(scenario, workers, Random(seed), rescued)
        try:
            soak.run(rounds)
        except AssertionError as failure:
            for name, log in soak.logs().items():
                print(f"The end of the log of {name}:", *log.splitlines()[-_LOG_LINES_SHOWN:], sep="\n")
            print("This round's commands:", *soak.transcript, sep="\n")
            print(f"FAILED at {soak.step}, from seed {seed}: {failure}")
            return 1
    print("Passed. After each rescue the hub had every change that any worker had, and none was written again.")
    return 0


class _Rescues:
    def __init__(self, scenario: Scenario, count: int, random: Random, rescued: bool) -> None:
        self.step = "the start"
        self.transcript: list[str] = []
        self._random, self._rescued = random, rescued
        self._active, self._standby = scenario.hubs
        self._counts: Counter[str] = Counter()
        self._operator = operator = Operator(scenario)
        workers = [f"edge-{index}" for index in range(1, count + 1)]
        operator.fleet_file["election"] = {"pollInterval": "250ms", "timeout": "10s"}
        operator.fleet_file["prune"] = {"hold": "0s", "maxPercent": 100}  # So only the guard keeps what a hub lacks.
        self._sources = Sources(add_rules(operator, workers), Random(random.random()))
        self._judge = Judge(operator, workers, self._sources)
        for worker in workers:
            operator.enroll(worker)
        self._agents = {worker: operator.new_agent(worker) for worker in workers}

        # Only the sync goes through relays, so that it can be cut off alone.
        self._relays = {hub: scenario.new_relay(hub.cluster) for hub in scenario.hubs}
        kubeconfig, text = operator.folder / "sync.kubeconfig", operator.kubeconfig.read_text()
        for hub, relay in self._relays.items():
            text = text.replace(f'"{hub.endpoint}"', f'"{relay.endpoint}"')
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(text)
        self._sync = SyncService(operator, kubeconfig)

    def logs(self) -> dict[str, str]:
        return {"the sync": self._sync.log(), **{worker: agent.log() for worker, agent in self._agents.items()}}

    def run(self, rounds: int) -> None:
        with self._judge.watching(), self._sync:
            self._begin()
            columns = ("changes", "missed", "restored", "trusted", "false alarms", "approved")
            print("round  seconds", *columns, "the sync at the kill", sep="  ")
            start = time.monotonic()
            for number in range(1, rounds + 1):
                self.step = f"round {number}"
                self.transcript.clear()
                fault = self._play_round()
                self._counts["changes"] = self._sources.changes
                counts = (f"{self._counts[name]:{len(name)}}" for name in columns)
                print(f"{number:5}  {time.monotonic() - start:7.0f}", *counts, fault, sep="  ", flush=True)
            self._sync.stop()
        if not self._counts["missed"]:
            raise AssertionError("no standby had missed anything, so the run proves nothing")

    def _begin(self) -> None:
        self._sources.fill(self._active)
        self._sync.start()
        for agent in self._agents.values():
            agent.start()
        self._wait_until_in_step()
        self._promote()

    def _play_round(self) -> str:
        """Returns what ailed the sync when the Active was killed."""
        self._sources.settle(self._active)
        self._judge.begin_round()
        for _ in range(_STRETCHES):
            self._heal_the_sync()
            fault = self._break_the_sync()
            self._make_changes(self._random.randint(1, _MOST_CHANGES))
        self._active.cluster.kill()
        wait_for_verdict(self._operator, self._active, "Unreachable", PATIENCE)
        self._active, self._standby = self._standby, self._active
        restarted = self._random.choice(list(self._agents))
        if self._random.random() < _RESTART_CHANCE:
            self.transcript.append(f"({restarted} restarts)")
            self._agents[restarted].restart()
        self._heal_the_sync()
        self._promote_and_rescue()
        self._give_up_what_is_held()
        self._bring_the_old_hub_back()
        return fault

    def _make_changes(self, count: int) -> None:
        for _ in range(count):
            self._sources.change(self._active)
            time.sleep(self._random.choice(_PAUSES))

    def _break_the_sync(self) -> str:
        faults: dict[str, Callable[[], None]] = {
            "running": lambda: None,
            "stopped": self._sync.stop,
            "killed": self._sync.kill,
            "cut off from the Active": self._relays[self._active].cut,
            "cut off from the standby": self._relays[self._standby].cut,
        }
        name = self._random.choice(list(faults))
        faults[name]()
        self.transcript.append(f"(the sync is {name}, after {self._sources.changes} changes)")
        return name

    def _heal_the_sync(self) -> None:
        for relay in self._relays.values():
            relay.resume()
        self._sync.start()

    def _promote_and_rescue(self) -> None:
        judge, hub = self._judge, self._active
        latest = judge.latest()
        missed = judge.missing_from(hub, latest)
        self._counts["missed"] += len(missed)
        self.transcript += (f"(missed: {each})" for each in missed)
        self._promote()
        before, on_hub = judge.objects(), self._sources.versions_on(hub)
        if self._rescued:
            self._rescue(latest, before)
        _require_none("the new hub lacks what a worker had", judge.missing_from(hub, latest))
        _require_none("the rescue overwrote something newer", judge.taken_back(hub, on_hub))
        self._wait_until_agents_settle()
        _require_none("the rescue wrote to workers", judge.needless_writes(hub, before))
        _require_none("workers were rolled back", judge.rollbacks())

    def _rescue(self, latest: dict[Source, dict[str, int]], objects: dict[Place, Found]) -> None:
        """The kill can leave workers differing on a shared source. Then the operator trusts the one that is ahead.

        That one may be behind on another source, so the last rescue trusts nobody. And trust would revive a source
        that the old Active had deleted, so where the hub lacks such a one, its prune is approved first.
        """
        deleted = {source for source in latest if not self._sources.history[source][-1].data}
        gone = {str(source): source.name for source in deleted - self._sources.versions_on(self._active).keys()}
        doubtful = {str(each): latest[each] for each in latest if len(each.shelf.workers) > 1 or each in deleted}
        trust: list[str] = []
        for _ in range(2 * len(doubtful) + 1):
            result = self._run("rescue", self._active.name, *trust, "--yes", "-o", "json")
            self._counts["restored"] += sum(each["restored"] for each in result["sources"])
            self._check_losses(result["losses"], objects)
            refused = [each for each in result["sources"] if not each["restored"]]
            disputed = [each for each in refused if each["source"] in doubtful and "--trust" in each["problem"]]
            if unwanted := [each for each in disputed if each["source"] in gone]:
                for each in unwanted:
                    held = f"configmap/{gone[each['source']]}"
                    self._run("approve", held, "--workers", ",".join(each["workers"]), "--yes", "-o", "json")
                    self._counts["approved"] += len(each["workers"])
            elif disputed:
                by_worker = doubtful[disputed[0]["source"]]
                trust = ["--trust", max(disputed[0]["workers"], key=lambda worker: by_worker.get(worker, 0))]
                self._counts["trusted"] += 1
            elif trust:
                trust = []
            else:
                break
        _require_none("the rescue refuses", list(map(str, refused)))

    def _check_losses(self, losses: list[Json], objects: dict[Place, Found]) -> None:
        """An object that the old Active had dropped, and that a worker has not yet pruned, is no loss."""

        def is_real(loss: Json) -> bool:
            name = loss["object"].rpartition("/")[2]
            found = objects.get((loss["worker"], name))
            return found is None or not self._sources.was_dropped(name, found.revision)

        _require_none("workers could not hand in", [str(each) for each in losses if is_real(each)])
        self._counts["false alarms"] += len(losses)

    def _give_up_what_is_held(self) -> None:
        """The hub has every change by now, so this can only be what the old Active had dropped."""

        def differences() -> list[Place]:
            found = self._judge.differences(self._active)
            if found and (holds := self._run("holds", "-o", "json")["holds"]):
                self._counts["approved"] += len(holds)
                self._run("approve", "--all", "--yes", "-o", "json")
            return found

        with suppress(AssertionError):  # Prunes that are not held take a moment.
            wait_for_value("what differs", lambda: self._judge.differences(self._active), [], timeout=3)
        wait_for_value("what differs between the workers and the new hub", differences, [], PATIENCE)
        _require_none("workers were rolled back", self._judge.rollbacks())

    def _bring_the_old_hub_back(self) -> None:
        self._sources.settle(self._active)
        self._make_changes(self._random.randint(0, 3))
        wanted = self._sources.versions_on(self._active)
        self._standby.cluster.resume()
        wait_for_verdict(self._operator, self._standby, "Superseded", PATIENCE)
        self._promote()  # It takes the old claim away.
        self._run("sync", self._standby.name, "--yes", "-o", "json", must_succeed=True)
        self._wait_until_in_step()
        if self._sources.versions_on(self._active) != wanted:
            raise AssertionError("the old hub's return changed the new one")
        _require_none("workers were rolled back", self._judge.rollbacks())

    def _promote(self) -> None:
        hub = self._active.name
        with suppress(AssertionError):  # An agent may have only just started. The real one says what is wrong.
            wait_for_value("a dry run", lambda: self._operator.run("promote", hub, "--dry-run").returncode, 0)
        self._run("promote", hub, "--yes", "-o", "json", must_succeed=True)

    def _wait_until_in_step(self) -> None:
        def differences() -> list[str]:
            active, standby = map(self._sources.contents_on, (self._active, self._standby))
            return sorted(str(each) for each in active.keys() | standby.keys() if active.get(each) != standby.get(each))

        wait_for_value("what differs between the hubs", differences, [], PATIENCE)
        wait_for_value("the sync's backlog", lambda: self._sync.backlog(self._standby), {}, PATIENCE)
        wait_for_value("what differs on the workers", lambda: self._judge.differences(self._active), [], PATIENCE)
        self._wait_until_agents_settle()

    def _wait_until_agents_settle(self) -> None:
        for agent in self._agents.values():
            agent.wait_until_settled(PATIENCE)

    def _run(self, *words: str, must_succeed: bool = False) -> Json:
        result = self._operator.run(*words)
        output: Json = json.loads(result.stdout or "{}")
        self.transcript.append(f"$ hubtether fleet {' '.join(words)}\n{json.dumps(output)}\n{result.stderr}".rstrip())
        if not output or (must_succeed and result.returncode != 0):
            raise AssertionError(f"`fleet {words[0]}` ended with status {result.returncode}:\n{result.stderr}")
        return output


def _require_none(what: str, found: list[str]) -> None:
    if found:
        raise AssertionError("\n  ".join([f"{what}:", *found]))
