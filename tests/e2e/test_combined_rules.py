"""Rules of different types in one agent."""

import json

import hive
from kubeslice import NETWORKING, KubeSliceTest

from tools.lab import wait_for_value

STATE = "hubtether-state"


class KubeSliceAndSyncSets(KubeSliceTest):
    def stored_state(self):
        return json.loads(self.worker.home_config_maps[STATE]["data"]["state.json"])

    def test_a_kind_that_syncsets_no_longer_use_stays_watched_for_the_other_rule(self):
        hive.install_definitions(self.fleet)
        for hub in self.hubs:
            hive.Hive(hub)
        self.config["sync"].append({"name": "hive", "syncSets": {}})
        agent = self.start_agent()
        agent.wait_until_settled()
        agent.stop()
        state = {**self.stored_state(), "kinds": [{"apiVersion": f"{NETWORKING}/v1beta1", "kind": "ServiceImport"}]}
        self.worker.home_config_maps.merge(STATE, data={"state.json": json.dumps(state)})

        agent.start()
        wait_for_value("the stored kinds", lambda: self.stored_state()["kinds"], [], timeout=150)  # A minute's check.
        self.project.put_everything()
        self.wait_for_sync()
