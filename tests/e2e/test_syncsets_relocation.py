"""Hive moves the cluster between hubs. However that goes, the worker sees no write."""

from hive import CLUSTER, HiveTest, patch_of

from tools.lab import RELOCATE, keeps_value, wait_for_value

COMPLETED = "hubtether_relocations_completed_total"
ABORTED = "hubtether_relocations_aborted_total"


class Relocation(HiveTest):
    def setUp(self):
        super().setUp()
        self.source, self.destination = self.hive, self.other_hive
        self.worker.cluster.api.apply(self.deployment("theirs"))
        for hive in (self.source, self.destination):
            hive.put_selector_set(self.config_map("fleet"))
        self.fill(self.source)
        self.agent = self.start_agent()
        self.source.wait_for_results(base="Success", kept="Success")
        self.agent.wait_until_settled()
        self.audit = self.worker.audit()

    def fill(self, hive, value='{{ fromCDLabel "region" }}'):
        append = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-b"}]
        hive.hub.secrets.apply("pull", data={"k": "b25l"})
        hive.put("kept", self.deployment("web"), resourceApplyMode="Upsert")
        hive.put(
            "base",
            self.config_map("x", value),
            enableResourceTemplates=True,
            secretMappings=[self.secret_mapping("pull", "copy")],
            patches=[patch_of(self.deployment("theirs"), "json", append)],
        )

    def mark(self, hive, value):
        hive.records.annotate(CLUSTER, RELOCATE, value)

    def copy(self):
        self.fill(self.destination)
        self.destination.add_record(**{RELOCATE: "move/incoming"})

    def clear_source(self):
        self.source.records.delete(CLUSTER)
        self.source.sets.delete_all()
        self.source.hub.secrets.delete_all()

    def relocate_at_once(self):
        self.mark(self.source, "move/outgoing")
        self.copy()
        self.mark(self.destination, None)
        self.mark(self.source, "move/complete")
        self.clear_source()

    def assert_no_writes(self):
        keeps_value("the writes to the worker", lambda: self.audit.writes(self.worker.namespace), [])

    def assert_arrived(self):
        self.agent.wait_for_phase("Following", "hub-b")
        self.destination.wait_for_results(base="Success", kept="Success")
        self.assert_no_writes()
        self.fill(self.destination, "moved")
        self.worker.wait_for("x", "moved")

    def wait_for_metric(self, name, count, **labels):
        wait_for_value(name, lambda: self.agent.metric(name, **labels), count)

    def test_step_by_step(self):
        self.mark(self.source, "move/outgoing")
        self.agent.wait_for_phase("Frozen", "hub-a")
        hub_audits = [hub.audit() for hub in self.hubs]
        self.copy()
        self.mark(self.source, "move/complete")
        self.agent.wait_for_phase("Searching")
        self.clear_source()
        keeps_value("the phase", self.agent.phase, ("Searching", None), 1)
        self.assertEqual([audit.writes() for audit in hub_audits], [[], []])
        self.mark(self.destination, None)
        self.assert_arrived()
        self.wait_for_metric(COMPLETED, 1, cluster_relocate="move")
        self.assertFalse(self.agent.metric(ABORTED))

    def test_the_destination_may_be_ready_before_the_source_lets_go(self):
        self.mark(self.source, "move/outgoing")
        self.agent.wait_for_phase("Frozen", "hub-a")
        self.copy()
        self.mark(self.destination, None)
        keeps_value("the phase", self.agent.phase, ("Frozen", "hub-a"), 1)
        self.source.sets.delete_all()
        self.mark(self.source, "move/complete")
        self.assert_arrived()
        self.wait_for_metric(COMPLETED, 1, cluster_relocate="move")

    def test_at_full_speed(self):
        self.relocate_at_once()
        self.assert_arrived()
        self.wait_for_metric(COMPLETED, 1, cluster_relocate="move")

    def test_while_the_source_is_out_of_reach(self):
        self.hub_a.relay.cut()
        self.agent.wait_for_verdict("hub-a", "Unreachable")
        self.relocate_at_once()
        self.hub_a.relay.resume()
        self.assert_arrived()

    def test_while_the_agent_is_down(self):
        self.agent.stop()
        self.relocate_at_once()
        self.agent.start()
        self.assert_arrived()

    def test_aborted_for_each_reason_and_then_completed(self):
        self.mark(self.source, "first/outgoing")
        self.agent.wait_for_phase("Frozen", "hub-a")
        self.copy()
        self.mark(self.source, None)
        self.mark(self.source, "second/outgoing")
        self.wait_for_metric(ABORTED, 1, cluster_relocate="first", reason="new_match")
        self.destination.records.delete(CLUSTER)
        self.mark(self.source, None)
        self.wait_for_metric(ABORTED, 1, cluster_relocate="second", reason="no_match")
        self.agent.wait_for_phase("Following", "hub-a")
        self.mark(self.source, "third/outgoing")
        self.mark(self.source, None)
        failed = {"type": "RelocationFailed", "status": "True", "reason": "MultipleMatchingRelocates"}
        self.source.records.merge_status(CLUSTER, conditions=[failed])
        self.wait_for_metric(ABORTED, 1, cluster_relocate="third", reason="multiple_matches")
        self.assertFalse(self.agent.metric(COMPLETED))

        self.relocate_at_once()
        self.assert_arrived()
        self.assertEqual((self.agent.metric(ABORTED), self.agent.metric(COMPLETED)), (3, 1))

    def test_what_changed_during_an_aborted_move_arrives_afterwards(self):
        self.mark(self.source, "move/outgoing")
        self.fill(self.source, "changed")
        self.assert_no_writes()
        self.mark(self.source, None)
        self.worker.wait_for("x", "changed")

    def test_objects_of_a_selector_set_that_stayed_behind_are_held(self):
        self.agent.restart()
        self.agent.wait_until_settled()
        self.destination.selector_sets.delete(self.hub_b.namespace)
        self.relocate_at_once()
        self.agent.wait_for_count("held", 1)
        self.destination.put_selector_set(self.config_map("fleet"))
        self.agent.wait_for_count("held", 0)
        self.assert_arrived()
