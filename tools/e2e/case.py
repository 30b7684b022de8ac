"""The base class of every end-to-end test."""

import unittest
from collections.abc import Callable, Mapping
from typing import ClassVar, TypeVar

from tools.lab import Agent, Fleet, Hub, Json, Scenario, Worker
from tools.lab.fault_proxy import FaultProxy, Interceptor, pass_everything

Marked = TypeVar("Marked", bound=Callable[..., object])


def exclusive(test: Marked) -> Marked:
    """Marks a test, or a class of them, that disturbs a whole cluster and so must run alone."""
    setattr(test, "runs_alone", True)
    return test


class EndToEndTest(unittest.TestCase):
    """Each test gets a Scenario of its own on the run's one fleet.

    Tests run side by side, on threads. To take a hub away use `hub.relay`, which only this test's agents go through.
    Give cluster-scoped objects names that contain `scenario.name`. A test that hangs or kills a real server, or
    changes what other tests rely on, must be @exclusive.

    When the test ends its agents get SIGTERM. A crash, a sanitizer's report or an exit status other than 0 fails it.
    """

    fleet: ClassVar[Fleet]  # Set by the runner, before setUpClass().
    scenario_name: ClassVar[str | None] = None  # For a class of one test that needs the same namespaces in every run.
    maxDiff = None

    @property
    def is_exclusive(self) -> bool:
        return hasattr(self, "runs_alone") or hasattr(getattr(self, self._testMethodName), "runs_alone")

    def setUp(self) -> None:
        if self.is_exclusive:
            self.addCleanup(self.fleet.start)
        self.scenario = Scenario(self.fleet, self.scenario_name)
        self.hub_a, self.hub_b = self.hubs = self.scenario.hubs
        self.worker = self.scenario.worker
        self.config = self.scenario.config

    def doCleanups(self) -> None:
        # Registered last so that it runs first, while the test's proxies and files are still there.
        if hasattr(self, "scenario"):
            self.addCleanup(self.scenario.close)
        super().doCleanups()

    def settings_of(self, hub: Hub) -> Json:
        """The hub's entry in the config."""
        return next(settings for settings in self.config["hubs"] if settings["name"] == hub.name)

    def intercept(self, site: Hub | Worker, intercept: Interceptor = pass_everything) -> FaultProxy:
        """Sends the traffic of agents started from now on through a FaultProxy, instead of the site's relay."""
        proxy = FaultProxy(site.cluster, intercept)
        self.addCleanup(proxy.close)
        if isinstance(site, Hub):
            self.settings_of(site)["addresses"] = [proxy.address]
        else:
            site.cluster.write_kubeconfig(site.kubeconfig, site.identity.token, f"https://{proxy.address}")
        return proxy

    def start_agent(self, env: Mapping[str, str] | None = None) -> Agent:
        return self.scenario.start_agent(env=env)

    def follow_hub_a(self, env: Mapping[str, str] | None = None) -> Agent:
        """An agent that has settled on hub-a. On each hub, the ConfigMap "origin" holds that hub's name."""
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.put("origin", hub.name)
        agent = self.start_agent(env)
        self.worker.wait_for("origin", "hub-a")
        agent.wait_for_phase("Following", "hub-a")
        agent.wait_until_settled()
        return agent
