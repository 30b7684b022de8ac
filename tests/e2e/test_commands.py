"""What all commands share: help, exit statuses, and output that suits a person, a script and a terminal."""

import json
import os
import re
import shlex
import subprocess
from contextlib import suppress

from tools.e2e import EndToEndTest
from tools.lab import RELOCATE, run_hubtether, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.programs import hubtether, program

TO_THE_AGENT = ("pin", "unpin", "pause", "resume", "holds", "approve", "disown")
COMMANDS = ("run", "check", "status", "diff", "promote", *TO_THE_AGENT, "rescue", "manifests")
WITHOUT_CONFIG = ("version", "completion", "help")
FLEET_COMMANDS = ("enroll", "set", "status", "promote", "remove")
COLOUR = re.compile(r"\x1b\[(?:0|3[1-3])m")


def approve_all(agent, *options):
    """The status counts a hold before the list that `approve` reads is stored, so this waits for the list."""
    held = agent.count("held")
    wait_until("the list of holds", lambda: len(json.loads(agent.command("holds", "-o", "json").stdout)["holds"]) == held)
    return agent.command("approve", "--all", *options)


class CommandTest(EndToEndTest):
    def run_command(self, agent, *arguments, expect=0):
        result = agent.command(*arguments)
        self.assertEqual(result.returncode, expect, f"{arguments}\n{result.stdout}{result.stderr}")
        return result

    def json_of(self, agent, *arguments, expect=0):
        return json.loads(self.run_command(agent, *arguments, "-o", "json", expect=expect).stdout)

    def kubectl(self, site, *arguments, stdin=None):
        login = ["--kubeconfig", site.cluster.admin_kubeconfig, "--cache-dir", self.scenario.folder / "kubectl"]
        result = subprocess.run([program("kubectl"), *login, *arguments], input=stdin, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def on_a_terminal(self, agent, *arguments, **environment):
        """Both streams, as a terminal receives them."""
        screen, terminal = os.openpty()
        command = [hubtether(), *arguments, "--config", agent.config_file]
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        output = b""
        with subprocess.Popen(command, env={"TERM": "xterm", **environment}, **streams) as process:
            os.close(terminal)
            with suppress(OSError):  # Linux reports the end of a terminal as EIO.
                while chunk := os.read(screen, 4096):
                    output += chunk
        os.close(screen)
        self.assertIn(process.returncode, (0, 1), output)
        return output.decode().replace("\r\n", "\n")


class Usage(CommandTest):
    def test_every_command_is_listed_and_has_examples_that_parse(self):
        overview = run_hubtether("--help")
        self.assertEqual(overview.returncode, 0)
        self.assertEqual(re.findall(r"(?m)^  ([a-z][a-z-]+) ", overview.stdout), [*COMMANDS, "fleet", *WITHOUT_CONFIG])
        absent = self.scenario.folder / "absent.yaml"
        for command in [[name] for name in COMMANDS] + [["fleet", name] for name in FLEET_COMMANDS]:
            with self.subTest(command):
                result = run_hubtether(*command, "--help")
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                self.assertEqual(run_hubtether("help", *command).stdout, result.stdout)
                self.assertIn("Exit status: 0", result.stdout)
                examples = re.findall(r"(?m)^  hubtether ([^|#\n]+)", result.stdout.partition("Examples:")[2])
                self.assertIn(command, [example.split()[: len(command)] for example in examples])
                for example in examples:
                    # The last --config counts, so an example that parses gets as far as missing that file.
                    self.assertIn(str(absent), run_hubtether(*shlex.split(example), "--config", absent).stderr)

    def test_bad_usage_is_status_2_names_the_mistake_and_dials_nothing(self):
        agent = self.scenario.new_agent()
        mistakes = {
            "stats": "stats",
            "check --ofline": "--ofline",
            "status -o yaml": "yaml",
            "manifests -o json": "-o",
            "diff": "HUB",
            "diff hub-c": "hub-c",
            "promote hub-c": "hub-c",
            "promote hub-b --context other": "--kubeconfig",
            "promote hub-b --kubeconfig absent.kubeconfig": "absent.kubeconfig",
            "pin hub-c": "hub-c",
            "pin hub-b --for soon": "--for",
            "pin hub-b --for 0s": "--for",
            "pin hub-b --for 169h": "--for",
            "unpin hub-b": "hub-b",
        }
        for arguments, culprit in mistakes.items():
            with self.subTest(arguments):
                result = self.run_command(agent, *arguments.split(), expect=2)
                self.assertIn(culprit, result.stderr)
                self.assertEqual(result.stdout, "")
        self.assertEqual(run_hubtether().returncode, 2)
        self.assertEqual([site.relay.accepted for site in (*self.hubs, self.worker)], [0, 0, 0])

    def test_a_bad_config_is_status_2_for_every_command_that_needs_all_of_it(self):
        self.config["electon"] = {}
        agent = self.scenario.new_agent()
        for command in set(COMMANDS) - {"status", *TO_THE_AGENT}:
            with self.subTest(command):
                hub = ["hub-b"] if command in ("diff", "promote", "rescue") else []
                self.assertIn("electon", self.run_command(agent, command, *hub, expect=2).stderr)

    def test_output_that_cannot_be_written_is_a_failure(self):
        command = [hubtether(), "manifests", "--offline", "--config", self.scenario.new_agent().config_file]
        with open("/dev/full", "w") as full:
            result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env={})
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write", result.stderr)


class Conventions(CommandTest):
    def test_version_names_the_commit(self):
        facts = json.loads(run_hubtether("version", "-o", "json").stdout)
        self.assertRegex(facts["commit"], "^[0-9a-f]{12}$")
        self.assertEqual(run_hubtether("version").stdout, f"hubtether {facts['version']}, commit {facts['commit']}\n")
        self.assertEqual(run_hubtether("--version").stdout, f"hubtether {facts['version']}\n")

    def test_help_is_the_overview_and_refuses_what_is_no_command(self):
        self.assertEqual(run_hubtether("help").stdout, run_hubtether("--help").stdout)
        for words in (["help", "stats"], ["help", "fleet", "run"], ["fleet"], ["completion"], ["completion", "csh"]):
            result = run_hubtether(*words)
            self.assertEqual((result.returncode, result.stdout), (2, ""), words)
        self.assertIn("enroll", run_hubtether("fleet").stderr)

    def test_kubeconfig_in_the_environment_stands_in_where_the_config_names_none(self):
        env = {"KUBECONFIG": f"{self.scenario.folder}/absent:{self.config['worker'].pop('kubeconfig')}"}
        agent = self.follow_hub_a(env)
        agent.config["prune"] = {"hold": "1h"}
        agent.reload()
        wait_until("the reload", lambda: "reloaded" in agent.log())
        self.assertRegex(self.run_command(agent, "check").stdout, r"worker +permissions +ok")
        self.run_command(agent, "holds")
        from_afar = run_hubtether("status", "--agent-namespace", self.worker.home, "--context", "worker", env=env)
        self.assertIn("Following", from_afar.stdout)
        agent.env = {"KUBECONFIG": str(self.hub_b.cluster.admin_kubeconfig)}
        self.run_command(agent, "promote", "hub-b", "--context", "hub-b")
        self.worker.wait_for("origin", "hub-b")

    def test_it_never_overrides_the_config(self):
        agent = self.follow_hub_a({"KUBECONFIG": str(self.hub_b.cluster.admin_kubeconfig)})
        self.run_command(agent, "pause")
        agent.wait_for_phase("Frozen", "hub-a")


class Terminal(CommandTest):
    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        agent = self.follow_hub_a()
        wait_until("the standby to be compared", lambda: agent.hub("hub-b")["wouldChange"])
        for arguments in (["check"], ["status"], ["diff", "hub-b"]):
            with self.subTest(arguments):
                piped = agent.command(*arguments).stdout
                coloured = self.on_a_terminal(agent, *arguments)
                self.assertNotIn("\x1b", piped)
                self.assertRegex(coloured, COLOUR)
                self.assertEqual(COLOUR.sub("", coloured), piped)
                self.assertEqual(self.on_a_terminal(agent, *arguments, NO_COLOR="1"), piped)
                self.assertEqual(self.on_a_terminal(agent, *arguments, TERM="dumb"), piped)
                self.assertIsInstance(json.loads(self.on_a_terminal(agent, *arguments, "-o", "json")), dict)


class HostileText(CommandTest):
    """Other workers may be able to edit the record, and a proxy can answer anything."""

    # Clears the screen, sets the title, starts an 8-bit sequence, reverses the line and forges another.
    TEXT = "MARKER\x1b[2J\x1b]0;title\x07\x9b1m\u202e\r\nforged"

    def assert_inert(self, output):
        self.assertIn("MARKER", output)
        self.assertNotRegex(COLOUR.sub("", output), "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
        self.assertNotRegex(output, "(?m)^forged")

    def test_from_a_record(self):
        agent = self.follow_hub_a()
        self.hub_b.store_claim({**self.hub_a.claim(), "activeIdentity": self.TEXT, "endpoint": self.TEXT})
        self.hub_a.annotate_record(RELOCATE, self.TEXT)
        agent.wait_for_phase("Frozen", "hub-a")
        wait_until("the claim to show", lambda: "MARKER" in agent.hub("hub-b")["detail"])
        for arguments in (["status"], ["check"], ["pin", "hub-b"]):
            with self.subTest(arguments):
                self.assert_inert(self.on_a_terminal(agent, *arguments))
                self.assert_inert(self.on_a_terminal(agent, *arguments, "-o", "json"))
        self.assert_inert(agent.log_file.read_bytes().decode())

    def test_from_an_error_message(self):
        self.intercept(self.hub_b, lambda _request: Answer.refusal(500, self.TEXT))
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "Unreachable")
        for arguments in (["status"], ["check"], ["diff", "hub-b"], ["promote", "hub-b"]):
            with self.subTest(arguments):
                self.assert_inert(self.on_a_terminal(agent, *arguments))
        self.assert_inert(agent.log_file.read_bytes().decode())
