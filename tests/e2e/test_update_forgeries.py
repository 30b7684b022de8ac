"""Whoever takes over a hub cannot point a worker elsewhere, and whoever steals a token gains nothing by an update."""

import base64
import copy
import json

from fleets import REPORT, status_as
from losses import encoded
from updates import UpdateTest, make_key

from tools.lab import Client, keeps_value, wait_until


class Forgeries(UpdateTest):
    def test_only_a_newer_update_for_this_worker_with_its_signature_and_no_file_is_taken(self):
        agent, _ = self.start_workers("w1", "w2")
        self.update()
        older = self.posted(self.hub_a)
        self.update()
        genuine = self.decrypted(self.posted(self.hub_a))

        elsewhere = self.scenario.new_relay(self.hub_a.cluster)
        lure = copy.deepcopy(genuine)
        lure["config"]["hubs"].append({"name": "elsewhere", "endpoint": elsewhere.endpoint})
        lure["logins"][elsewhere.endpoint] = genuine["logins"][self.hub_a.endpoint]
        marker = self.operator.folder / "written"

        def forged(key=self.key, hub=None, worker=lure["worker"], **config):
            lure["serial"] += 1
            update = copy.deepcopy({**lure, "worker": worker})
            update["config"].update(config)
            update["config"]["hubs"][-1].update(hub or {})
            return self.signed(update, key)

        def is_refused(data, why):
            self.post(self.hub_a, data)
            wait_until(f"the refusal {why!r}", lambda: why in (self.in_force("w1")["refusal"] or ""))
            self.assertEqual(self.in_force("w1")["serial"], genuine["serial"])

        is_refused({"update": forged()["update"]}, "not signed")
        is_refused(forged(make_key(self.operator.folder / "another.key")), "another key")
        is_refused(forged(worker=f"{self.operator.namespace}/w2"), f"meant for {self.operator.namespace}/w2")
        is_refused({**self.posted(self.hub_b), "update": forged()["update"]}, "altered")
        for key in ("caFile", "tokenFile", "certFile", "keyFile", "kubeconfig"):
            is_refused(forged(hub={key: str(self.operator.kubeconfig)}), f"hubs[2].{key}: has no place")
        is_refused(forged(hub={"exec": {"command": "touch", "args": [str(marker)]}}), "exec")
        is_refused(forged(publish=[{"kubeconfigFile": str(marker)}]), "kubeconfigFile: has no place")
        is_refused(forged(worker=lure["worker"], listen="127.0.0.1:1"), "listen: has no place")
        lure["config"]["worker"] = {"namespace": "default"}
        is_refused(forged(), "worker: has no place")
        del lure["config"]["worker"]
        is_refused({"update": encoded("[" * 100_000), "signature": encoded("x")}, "altered")
        wait_until("the report", lambda: "refuses update" in str(self.problems().get("w1")))
        self.assertEqual(agent.metric("hubtether_update_refused"), 1)

        self.update("--workers", "w2")
        is_refused(self.posted(self.hub_a, "w2"), "meant for")
        for hub in self.hubs:
            self.post(hub, older)
        agent.restart()
        self.still_follows("w1", self.hub_a)
        keeps_value("the serial", lambda: self.in_force("w1")["serial"], genuine["serial"], 1)
        self.assertEqual((elsewhere.accepted, marker.exists()), (0, False))

        # Nothing but those faults kept the others out. A forgery with a higher serial does not hide this one.
        taken = forged()
        self.post(self.hub_a, {"update": forged()["update"]})
        self.post(self.hub_b, taken)
        wait_until("the new hub", lambda: agent.hub("elsewhere"))

    def test_a_thief_can_neither_read_the_new_tokens_nor_make_the_worker_lose_its_own(self):
        agent, _ = self.start_workers("w1", "w2")
        stolen = self.token_of("w1", self.hub_a)
        agent.kill()
        self.assertEqual(self.update("--rotate", "--timeout", "1s", "--workers", "w1", expect=1), {"w1": "sent"})

        path = self.mailbox(self.hub_a, "Secret").path + "/w1.update"
        self.assertEqual(status_as(self.hub_a.cluster, self.token_of("w2", self.hub_a), "GET", path), 403)
        self.assertEqual(status_as(self.hub_a.cluster, stolen, "PATCH", path, {}), 403)
        thief = Client(self.hub_a.cluster.port, self.hub_a.cluster.ca_file, stolen)
        self.addCleanup(thief.close)
        data = thief.request("GET", path)["data"]
        text = base64.b64decode(data["update"])
        readable = text + base64.b64decode(json.loads(text)["encrypted"])
        for login in self.decrypted(data)["logins"].values():
            self.assertNotIn(login["token"][-40:].encode(), readable)
        newest = f"/api/v1/namespaces/{self.operator.namespace}/serviceaccounts/{max(self.accounts_on(self.hub_a))}"
        self.assertEqual(status_as(self.hub_a.cluster, stolen, "POST", newest + "/token", {}), 403)

        # It answers in the name of the worker, which is off.
        def answer(request):
            if request.method == "PATCH" and request.path.endswith("w1.update"):
                report = self.report(self.hub_a, "w1")
                report["updates"]["serial"] = int(request.json()["metadata"]["annotations"]["hubtether.io/serial"])
                lease = {"metadata": {"annotations": {REPORT: json.dumps(report)}}}
                lease["spec"] = {"renewTime": "2999-01-01T00:00:00.000000Z"}
                path = self.operator.reports(self.hub_a).path + "/hubtether-w1"
                thief.request("PATCH", path, lease, "application/merge-patch+json")

        self.intercept_operator(self.hub_b, answer)
        self.assertEqual(self.update("--workers", "w1", expect=1), {"w1": "refused"})
        self.assertTrue(all(self.accepts(hub, self.token_of("w1", hub)) for hub in self.hubs))
