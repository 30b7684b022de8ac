"""Rules of different types in one agent."""

import json

import hive
from kubeslice import NETWORKING, KubeSliceTest

from tools.lab import wait_for_value

STATE = "hubtether-state"


class KubeSliceAndSyncSets(KubeSliceTest):
    def test_a_kind_that_syncsets_no_longer_use_stays_watched_for_the_other_rule(self):
        hive.install_definitions(self.fleet)
        for hub in self.hubs:
            hive.Hive(hub)
        self.config["sync"].append({"name": "hive", "syncSets": {}})
        agent = self.start_agent()
        agent.wait_until_settled()
        agent.stop()
        kinds = [{"apiVersion": f"{NETWORKING}/v1beta1", "kind": "ServiceImport"}]
        state = {**self.worker.stored_state(), "kinds": kinds}
        self.worker.home_config_maps.merge(STATE, data={"state.json": json.dumps(state)})

        agent.start()
        # The agent looks for unused kinds once a minute.
        wait_for_value("the stored kinds", lambda: self.worker.stored_state()["kinds"], [], timeout=150)
        self.project.put_everything()
        self.wait_for_sync()
