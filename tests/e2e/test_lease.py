"""Many instances, one writer."""

import copy
import json
import signal
import time

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

TAKEOVER = 40  # Seconds. The Lease lasts 15.


def leads(agent):
    return agent.status()["leader"]


class Lease(EndToEndTest):
    def start_reserve(self):
        """An instance with network paths of its own. Returns it and its path to hub-a."""
        config = copy.deepcopy(self.config)
        path = self.scenario.new_relay(self.fleet.hub_a)
        config["hubs"][0]["addresses"] = [path.address]
        kubeconfig = self.scenario.folder / f"direct-{path.port}.kubeconfig"
        config["worker"]["kubeconfig"] = str(self.fleet.worker.write_kubeconfig(kubeconfig, self.worker.identity.token))
        reserve = self.scenario.start_agent(config)
        wait_for_value("the reserve's /readyz", lambda: reserve.http("/readyz")[0], 200)
        return reserve, path

    def assert_steps_back_without_a_write(self, former, wake):
        self.hub_a.put("origin", "under new management")
        self.worker.wait_for("origin", "under new management")
        with self.worker.config_maps.watch() as changes:
            wake()
            wait_for_value("the former holder's /readyz", lambda: former.http("/readyz")[0], 200)
            keeps_value("the former holder leading", lambda: leads(former), False)
            self.worker.config_maps.create("end-of-test")
            self.assertEqual(next(changes)["object"]["metadata"]["name"], "end-of-test")

    def test_the_others_report_the_holders_state_and_leave_the_hubs_alone(self):
        holder = self.follow_hub_a()
        reserve, path = self.start_reserve()
        reserve.wait_for_phase("Following", "hub-a")
        self.hub_b.promote(at=60)
        reserve.wait_for_phase("Following", "hub-b")
        self.assertEqual((leads(holder), leads(reserve)), (True, False))
        self.assertEqual(reserve.metric("hubtether_leader"), 0)
        self.assertEqual(path.accepted, 0)

    def test_of_instances_started_together_one_leads(self):
        self.scenario.make_hub_a_active()
        agents = [self.scenario.new_agent() for _ in range(4)]
        for agent in agents:
            agent.launch()
        for agent in agents:
            agent.wait_until_listening()
        wait_until("a holder", lambda: any(map(leads, agents)))
        keeps_value("the number of holders", lambda: sum(map(leads, agents)), 1)

    def test_sigterm_hands_over_without_waiting_for_the_lease_to_run_out(self):
        holder = self.follow_hub_a()
        reserve, _ = self.start_reserve()
        with self.worker.leases.watch() as changes:
            identity = self.worker.leases["hubtether"]["spec"]["holderIdentity"]
            holder.stop()
            holders = (change["object"]["spec"].get("holderIdentity") for change in changes)
            self.assertFalse(next(each for each in holders if each != identity), "the Lease was not released")
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        self.assertTrue(leads(reserve))

    def test_a_release_counts_although_an_older_read_arrives_after_it(self):
        def let_another_be_first(request):
            if request.method == "POST" and request.path.endswith("/leases"):
                self.worker.leases.apply("hubtether", spec={"holderIdentity": "another"})

        def reads_the_lease(request):
            return request.method == "GET" and request.path.endswith("/leases/hubtether")

        def holder():
            return self.worker.leases["hubtether"]["spec"]["holderIdentity"]

        proxy = self.intercept(self.worker, let_another_be_first)
        with proxy.late_answers(reads_the_lease):
            agent = self.start_agent()
            wait_until("the read", lambda: any(map(reads_the_lease, proxy.requests)))
            keeps_value("the holder", holder, "another", 0.3)
            self.worker.leases.merge("hubtether", spec={"holderIdentity": ""})
            time.sleep(0.3)  # For the watch to be first.
        wait_until("the takeover, sooner than the Lease would run out", lambda: leads(agent), 12)

    def test_a_paused_holder_writes_nothing_when_it_wakes(self):
        holder = self.follow_hub_a()
        reserve, _ = self.start_reserve()
        holder.send_signal(signal.SIGSTOP)
        self.hub_a.put("origin", "waiting in the paused holder's socket")
        wait_until("the takeover", lambda: leads(reserve), TAKEOVER)
        self.assert_steps_back_without_a_write(holder, lambda: holder.send_signal(signal.SIGCONT))

    def test_a_holder_cut_off_from_the_worker_gives_up_before_another_takes_over(self):
        holder = self.follow_hub_a()
        reserve, _ = self.start_reserve()
        self.worker.relay.cut()
        self.hub_a.put("origin", "waiting in the holder's queue")
        wait_until("the takeover", lambda: leads(reserve), TAKEOVER)
        self.assertFalse(leads(holder))
        wait_for_value("its connections to hub-a", lambda: self.hub_a.relay.open_connections, 0)
        self.assertEqual((holder.http("/healthz")[0], holder.http("/readyz")[0]), (200, 503))
        self.assert_steps_back_without_a_write(holder, self.worker.relay.resume)

    def test_a_worker_that_is_down_at_start_is_waited_for(self):
        self.scenario.make_hub_a_active()
        self.worker.relay.cut()
        agent = self.start_agent()
        keeps_value("/readyz", lambda: agent.http("/readyz")[0], 503, 1)
        self.worker.relay.resume()
        agent.wait_for_phase("Following", "hub-a")


class MalformedLease(EndToEndTest):
    """A real API server never sends these, but something in front of it may."""

    def assert_survives(self, proxy, agent):
        keeps_value("/healthz", lambda: agent.http("/healthz")[0], 200, 5)  # Longer than between two renewals.
        proxy.heal()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed", TAKEOVER)

    def assert_survives_a_list_with(self, malformed):
        lease = self.worker.leases.create("hubtether")
        listing = {"kind": "LeaseList", "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
        answer = Answer(200, json.dumps({**listing, "items": [malformed(lease)]}).encode())
        proxy = self.intercept(self.worker, lambda request: answer if request.lists("leases") else None)
        self.scenario.make_hub_a_active()
        self.assert_survives(proxy, self.start_agent())

    def test_a_spec_that_is_a_list(self):
        self.assert_survives_a_list_with(lambda lease: {**lease, "spec": []})

    def test_annotations_that_are_text(self):
        self.assert_survives_a_list_with(lambda lease: {**lease, "metadata": {**lease["metadata"], "annotations": "x"}})

    def test_in_the_answer_to_a_renewal(self):
        def answer_renewals(request):
            if request.method == "PUT" and "/leases/" in request.path:
                return Answer(200, json.dumps({**request.json(), "spec": []}).encode())
            return None

        proxy = self.intercept(self.worker)
        agent = self.follow_hub_a()
        proxy.intercept = answer_renewals
        proxy.requests.clear()
        wait_until("a renewal", lambda: any(map(answer_renewals, proxy.requests)))
        self.assert_survives(proxy, agent)
