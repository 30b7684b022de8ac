"""Tokens, accounts and the fleet's key, through `fleet update`."""

import base64
import json
import stat

from fleets import status_as
from test_renewal import claims_of
from updates import UpdateTest, make_key, openssl

from tools.lab import wait_for_value, wait_until


def unpadded(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def expired(token, cluster):
    """As that cluster would have issued it two days ago, for a day."""
    claims = claims_of(token)
    claims["iat"] = claims["nbf"] = claims["iat"] - 2 * 86400
    claims["exp"] = claims["iat"] + 86400
    text = token.split(".")[0] + "." + unpadded(json.dumps(claims).encode())
    der = openssl("dgst", "-sha256", "-sign", cluster.token_signer.key, given=text.encode())
    numbers = der[4 : 4 + der[3]], der[6 + der[3] :]
    return text + "." + unpadded(b"".join(each.rjust(32, b"\0")[-32:] for each in numbers))


class Tokens(UpdateTest):
    def all_tokens(self, hub):
        """Of w1's present account: the one that it was given, and the one that it renewed."""
        given = self.stored("w1", "_update").get("logins", {}).get(hub.endpoint, {"token": self.token_of("w1", hub)})
        wait_until("a renewed token", lambda: self.accepts(hub, self.stored("w1", hub.name).get("token", "none")))
        self.assertTrue(self.accepts(hub, given["token"]))
        return [given["token"], self.stored("w1", hub.name)["token"]]

    def test_a_rotation_ends_every_older_token_with_no_gap_in_sync(self):
        (agent,) = self.start_workers("w1")
        ended = {hub: [] for hub in self.hubs}
        trail = self.audit_of("w1")
        with self.changes_arriving("w1", hubs=self.hubs):
            for _ in range(2):
                for hub in self.hubs:
                    ended[hub] += self.all_tokens(hub)
                self.assertEqual(self.update("--rotate"), {"w1": "taken"})
                for hub, tokens in ended.items():
                    self.assertEqual([self.accepts(hub, token) for token in tokens], [False] * len(tokens))
                    self.assertEqual(len(self.accounts_on(hub)), 1)
        self.assertTrue(trail.requests())
        self.assertEqual([each for each in trail.requests() if each.verb == "list"], [])  # It never started afresh.
        self.assertEqual(agent.metric("hubtether_hub_probes_total", hub="hub-a", result="failure"), 0)
        self.assertNotIn(ended[self.hub_a][-1], agent.log() + json.dumps([agent.status(), self.operator.rows()]))

        agent.restart()
        self.still_follows("w1", self.hub_a)
        self.wait_until_well()
        self.assertIn(
            f"name: {self.accounts_on(self.hub_a)[0]}\n", agent.command("manifests", "--hub").stdout.replace('"', "")
        )
        self.operator.enroll("w1")
        for command in (["status"], ["enroll", "--rights-only"]):
            self.fleet_command(*command)
            (account,) = self.accounts_on(self.hub_a)
            path = f"/api/v1/namespaces/{self.operator.namespace}/serviceaccounts/{account}/token"
            self.assertEqual(status_as(self.hub_a.cluster, self.token_of("w1", self.hub_a), "POST", path, {}), 200)
        self.fleet_command("remove", "w1", "--yes")
        self.assertEqual(self.enrolled_objects(self.hub_a.cluster, "w1"), {})
        self.assertEqual(self.mailbox(self.hub_a, "Secret").names(), set())

    def test_a_rotation_is_finished_later_for_a_worker_that_was_off_and_a_hub_that_was_down(self):
        (agent,) = self.start_workers("w1")
        old = {hub: self.token_of("w1", hub) for hub in self.hubs}
        agent.stop()
        self.hub_b.relay.cut()
        self.assertEqual(self.update("--rotate", expect=1), {"w1": "sent"})
        agent.start()
        wait_for_value("the source of its config", lambda: self.in_force("w1").get("source"), "update")
        self.wait_for_note("older tokens may still work")
        self.assertIn("may still work on hub-b", self.fleet_command("update", "--yes", expect=1).stderr)
        self.assertFalse(self.accepts(self.hub_a, old[self.hub_a]))

        self.hub_b.relay.resume()
        agent.restart()
        agent.wait_for_verdict("hub-b", "NoClaim")  # With the token that it had before.
        self.assertEqual(self.update(), {"w1": "taken"})
        self.assertFalse(self.accepts(self.hub_b, old[self.hub_b]))
        self.wait_until_well()
        wait_for_value("the notes", lambda: self.operator.rows()["w1"]["notes"], [])

    def test_also_once_the_only_hub_that_took_part_is_gone(self):
        self.start_workers("w1")
        self.hub_b.relay.cut()
        self.update("--rotate", expect=1)
        self.hub_a.relay.cut()
        self.hub_b.relay.resume()
        self.operator.fleet_file["hubs"].pop(0)
        self.operator.run("promote", "hub-b", "--yes", "--force")
        wait_for_value("its hub", self.follows, {"w1": "hub-b"})
        self.wait_for_note("older tokens may still work")
        self.assertEqual(self.update(), {"w1": "taken"})
        self.assertFalse(self.accepts(self.hub_b, self.token_of("w1", self.hub_b)))

    def test_an_update_from_beside_a_rotation_does_not_take_the_worker_back_to_the_old_account(self):
        self.start_workers("w1")
        self.update()
        overlapping = self.decrypted(self.posted(self.hub_a))
        self.update("--rotate", "--timeout", "0s", expect=1)
        wait_until("the rotation", lambda: self.in_force("w1")["serial"] > overlapping["serial"])
        self.post(self.hub_a, self.signed({**overlapping, "serial": self.in_force("w1")["serial"] + 1}, self.key))
        wait_until("the refusal", lambda: "a rotation has replaced" in (self.in_force("w1")["refusal"] or ""))

    def test_files_that_would_lack_a_rotated_token_are_not_written(self):
        self.start_workers("w1")
        self.update("--rotate")
        config = (self.operator.folder / "w1/config.yaml").read_text()
        self.hub_a.relay.cut()
        self.operator.add_context("w1")
        result = self.fleet_command("enroll", "w1", "--out", self.operator.folder / "w1", expect=1)
        self.assertIn("lack the token for hub-a", result.stderr)
        self.assertEqual((self.operator.folder / "w1/config.yaml").read_text(), config)

    def test_a_cluster_that_was_replaced_while_a_hub_was_down_cannot_open_an_update(self):
        (replaced,) = self.start_workers("w1")
        self.hub_b.relay.cut()
        self.enroll_on_hubs("w1", "--replace", out="successor")
        self.hub_b.relay.resume()
        wait_until("its report", lambda: self.report(self.hub_b, "w1")["hubs"][0]["verdict"] == "Unauthorized")
        self.assertIn("does not decrypt it", self.fleet_command("update", "--rotate", "--yes", expect=1).stderr)
        self.assertEqual(replaced.hub("hub-a")["verdict"], "Unauthorized")

        replaced.stop()
        for name in ("config.yaml", "update.key", "hub-a/token"):
            (self.operator.folder / "successor" / name).replace(self.operator.folder / "w1" / name)
        self.launch("w1")
        wait_for_value("its hub", self.follows, {"w1": "hub-a"})
        self.update()
        dead = self.scenario.new_relay(self.hub_a.cluster)
        dead.cut()
        self.operator.contexts["hub-a"] = (self.hub_a.cluster, dead.endpoint)
        self.assertEqual(self.update(), {"w1": "taken"})  # hub-b alone now knows how to encrypt for it.

    def wait_for_note(self, words):
        def is_told():
            row = self.operator.rows()["w1"]
            return not row["silent"] and words in str(row["notes"])

        wait_until(f"a note with {words!r}", is_told)

    def test_a_token_that_has_expired_is_replaced_through_the_other_hub(self):
        self.operator.enroll("w1", "--token-lifetime", "24h")
        file = self.operator.folder / "w1/hub-a/token"
        file.write_text(expired(file.read_text(), self.hub_a.cluster))
        agent = self.launch("w1")
        agent.wait_for_verdict("hub-a", "Unauthorized")
        self.assertIn("expired", agent.hub("hub-a")["detail"])
        self.assertEqual(self.update(), {"w1": "taken"})
        self.still_follows("w1", self.hub_a)
        self.assertEqual(self.in_force("w1")["hub"], "hub-b")
        claims = claims_of(self.stored("w1", "_update")["logins"][self.hub_a.endpoint]["token"])
        self.assertEqual(claims["exp"] - claims["iat"], 86400)


class Keys(UpdateTest):
    def test_the_key_is_made_once_kept_private_and_never_printed(self):
        printed = [self.operator.enroll("w1")]
        pem = self.key.read_text()
        self.assertEqual(stat.S_IMODE(self.key.stat().st_mode), 0o600)
        self.key.write_bytes(b"\xef\xbb\xbf" + pem.replace("\n", "\r\n").encode())
        printed.append(self.operator.enroll("w2", "-o", "json"))
        public = openssl("pkey", "-pubout", given=pem.encode()).decode().splitlines()[1]
        self.assertEqual({self.launch(each).config["updates"]["publicKey"] for each in ("w1", "w2")}, {public})
        printed += [self.fleet_command("update", "--yes"), self.operator.run("status", "w1")]
        self.key.write_text(pem[:-30])
        printed.append(self.fleet_command("update", "--yes", expect=2))
        self.key.unlink()
        printed.append(self.fleet_command("update", "--yes", expect=2))
        self.assertFalse(self.key.exists())

        written = [path.read_text() for path in self.operator.folder.glob("w?/**/*") if path.is_file()]
        for text in [each.stdout + each.stderr for each in printed] + written:
            self.assertNotIn(pem.splitlines()[1][24:48], text)
        self.assertIn("is not the key that w1, w2 trusts", self.operator.enroll("w3").stderr)

    def test_a_key_is_replaced_also_for_a_worker_that_is_off(self):
        _, off = self.start_workers("w1", "w2")
        off.stop()
        old = self.key.rename(self.operator.folder / "away")
        make_key(self.key)
        self.assertEqual(self.update(expect=1), {"w1": "left-out", "w2": "left-out"})
        self.assertEqual(self.mailbox(self.hub_a, "Secret").names(), set())

        old = old.rename(self.operator.folder / "fleet.key.old")
        for _ in range(2):
            self.assertEqual(self.update(expect=1), {"w1": "taken", "w2": "sent"})
        self.assertEqual(["update.old" in self.posted(self.hub_a, each) for each in ("w1", "w2")], [False, True])
        off.start()
        wait_until("one key", lambda: len({row["updates"]["keyId"] for row in self.operator.rows().values()}) == 1)
        old = old.rename(self.operator.folder / "away")
        off.restart()
        self.wait_until_well()
        self.assertEqual(self.update(), {"w1": "taken", "w2": "taken"})

        self.post(self.hub_a, self.signed({**self.stored("w1", "_update"), "serial": 2**50}, old))
        wait_until("the old key to be refused", lambda: "another key" in (self.in_force("w1")["refusal"] or ""))

    def test_a_worker_without_a_key_is_named_and_keeps_its_rights(self):
        self.operator.enroll("w1")
        agent = self.agents["w1"] = self.operator.new_agent("w1")
        updates = agent.config.pop("updates")
        agent.save_config()
        agent.start()
        self.wait_until_well()
        before = self.enrolled_objects(self.hub_a.cluster, "w1")
        self.assertIn("w1: it has no key", self.fleet_command("update", "--rotate", "--yes", expect=1).stderr)
        self.assertEqual(self.enrolled_objects(self.hub_a.cluster, "w1"), before)

        agent.config["updates"] = {"publicKey": openssl("pkey", "-pubout", "-in", self.key).decode()}
        agent.reload()
        wait_for_value("its key", lambda: (self.operator.rows()["w1"]["updates"] or {}).get("source"), "file")
        self.wait_until_well()
        self.assertEqual(self.update(), {"w1": "taken"})
        self.assertGreater(self.in_force("w1")["serial"], int(updates["serial"]))
