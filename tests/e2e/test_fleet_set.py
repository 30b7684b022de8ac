"""`fleet set`: the labels and values on the records, on every hub."""

from fleets import FleetTest

from tools.lab.fault_proxy import Answer


class Set(FleetTest):
    def setUp(self):
        super().setUp()
        self.enroll_on_hubs("w1", "w2", "--label", "ring=main")

    def records(self):
        return [self.operator.records(hub).items() for hub in self.hubs]

    def rings(self, worker):
        return [self.attributes_on(hub, worker)[0].get("ring") for hub in self.hubs]

    def test_any_text_is_set_without_a_question_and_removed_without_a_trace(self):
        before = self.operator.records(self.hub_a).merge("w1", data={"k": "v"}, metadata={"annotations": {"a": "b"}})
        values = {"list": "[a,b]", "empty": "", "odd": 'a=b, "é"\n\x1b[31m-', "braces": "{}"}
        options = [word for key, text in values.items() for word in ("--value", f"{key}={text}")]
        shown = self.fleet_command("set", "w1", "--label", "ring=canary", *options).stdout
        self.assertRegex(shown, r"w1 +label +ring +main +canary +hub-a,hub-b")
        self.assertNotIn("\x1b", shown)
        self.assertEqual([self.attributes_on(hub, "w1") for hub in self.hubs], [({"ring": "canary"}, values)] * 2)
        self.assertEqual(self.rings("w2"), ["main"] * 2)
        again = self.fleet_json("set", "--workers", "w1", *options)
        self.assertEqual(again["workers"], [{"name": "w1", "changes": []}])

        self.fleet_command("set", "w1", "w2", "--label", "ring=main", *(f"--value={key}-" for key in values))
        after = self.operator.records(self.hub_a)["w1"]
        for record in (before, after):
            del record["metadata"]["resourceVersion"], record["metadata"]["managedFields"]
        self.assertEqual(after, before)

    def test_nothing_is_written_after_a_mistake_in_a_dry_run_or_unasked_for_a_selector(self):
        before, change = self.records(), ("--label", "ring=canary")
        for status, arguments in (
            (2, change),
            (2, ("w1",)),
            (2, ("", *change)),
            (2, ("w1", "--selector", "ring=main", *change)),
            (2, ("w1", *change, "--label", "hubtether.io/enrolled-")),
            (2, ("--selector", "ring=main", *change)),
            (1, ("w1", "w9", *change)),
            (1, ("--selector", "ring=none", "--yes", *change)),
            (0, ("w1", "--dry-run", *change)),
        ):
            self.fleet_command("set", *arguments, expect=status)
        self.assertEqual(self.records(), before)
        result = self.fleet_json("set", "--selector", "ring=main", "--yes", *change)
        wanted = {"kind": "label", "key": "ring", "old": "main", "new": "canary", "written": True}
        self.assertEqual(result["workers"][1]["changes"], [{"hub": hub, **wanted} for hub in ("hub-b", "hub-a")])
        self.assertEqual(self.rings("w1") + self.rings("w2"), ["canary"] * 4)

    def test_a_standby_that_refuses_is_not_left_behind_and_one_that_is_down_catches_up_later(self):
        answer = Answer.refusal(403, "Forbidden")
        self.intercept_operator(self.hub_b, lambda request: answer if request.method == "PATCH" else None)
        change = ("--label", "ring=canary", "--yes")
        self.fleet_command("set", "w1", *change, expect=1)
        self.assertEqual(self.rings("w1"), ["main"] * 2)

        answer = Answer.refusal(503, "ServiceUnavailable")
        self.assertIn("--workers w1,w2", self.fleet_command("set", "--selector", "ring=main", *change).stderr)
        self.assertEqual(self.rings("w1"), ["canary", "main"])
        answer = None
        self.operator.records(self.hub_b).delete("w2")
        self.assertIn("fleet enroll", self.fleet_command("set", "--workers", "w1,w2", *change).stderr)
        self.assertEqual((self.rings("w1"), self.operator.records(self.hub_b).names()), (["canary"] * 2, {"w1"}))

        self.hub_a.relay.cut()
        self.assertIn("when it is back", self.fleet_command("set", "w1", "--label", "ring=late").stderr)
        self.assertEqual(self.rings("w1"), ["canary", "late"])
