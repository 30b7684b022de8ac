"""What can be told from the packages without starting the agent."""

import json
import re
import unittest
from pathlib import Path

import yaml

from artifacts import BUILD, DEB, DEBS, DIST, PACKAGING, VERSION, attempt, run, scratch
from tools import REPOSITORY
from tools.lab import kubeconfig, run_hubtether

COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/hubtether",
    "zsh": "usr/share/zsh/vendor-completions/_hubtether",
    "fish": "usr/share/fish/vendor_completions.d/hubtether.fish",
}


def commands_and_options(*parent):
    """{"pin": {"--config", "--for", ...}, "fleet status": ...}, from the program's own help."""
    text = run_hubtether(*parent, "--help").stdout
    found = {" ".join(parent): set(re.findall(r"(?m)^ +(?:-\w, ?)?(--[a-z-]+)", text))} if parent else {}
    for listing in re.findall(r"(?si)commands:\n(.*?)(?:\n\n|\Z)", text):
        for command in re.findall(r"(?m)^  ([a-z-]+) ", listing):
            found |= commands_and_options(*parent, command)
    return found


class Packages(unittest.TestCase):
    def test_the_checksums_cover_every_file(self):
        checked = run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()
        self.assertEqual(len(checked), 2 + 2 * len(DEBS))

    def test_the_program_has_the_version_of_its_package(self):
        self.assertIn(VERSION, run_hubtether("--version").stdout.split())

    def test_cmake_installs_under_any_prefix_and_keeps_an_edited_config(self):
        prefix = scratch(self)
        config = prefix / "etc/hubtether/config.yaml"
        run("cmake", "--install", BUILD, "--prefix", prefix)
        unit = (prefix / "lib/systemd/system/hubtether.service").read_text()
        self.assertIn(f"ExecStart={prefix}/bin/hubtether run --config {config}\n", unit)
        unit = (prefix / "lib/systemd/system/hubtether-fleet-sync.service").read_text()
        self.assertIn(f"--config {config.with_name('fleet.yaml')} ", unit)
        self.assertIn(VERSION, run(prefix / "bin/hubtether", "--version"))

        config.write_text("mine")
        run("cmake", "--install", BUILD, "--prefix", prefix)
        self.assertEqual(config.read_text(), "mine")


class InstalledFiles(unittest.TestCase):
    def setUp(self):
        self.root = scratch(self)
        run("dpkg-deb", "--extract", DEB, self.root)
        self.config = self.root / "etc/hubtether/config.yaml"
        self.shell_env = ("env", f"HOME={self.root}", f"PATH={self.root}/usr/bin:/usr/bin:/bin")
        self.commands = commands_and_options()
        self.assertIn("--offline", self.commands["check"])
        self.assertIn("--force", self.commands["fleet promote"])

    def uncomment_config(self):
        self.config.write_text(re.sub(r"(?m)^#(?=\w|  (?! hubtether| systemctl))", "", self.config.read_text()))

    def test_the_units_have_an_exposure_of_at_most_2(self):
        for name in ("hubtether", "hubtether-fleet-sync"):
            unit = self.root / f"lib/systemd/system/{name}.service"
            run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    def test_the_commented_config_is_valid_once_uncommented(self):
        self.uncomment_config()
        for name in ("hub-b", "worker"):
            access = kubeconfig({"server": f"https://{name}.invalid", "certificate-authority": "ca"}, {"token": "t"})
            (self.config.parent / f"{name}.kubeconfig").write_text(json.dumps(access))
        result = run_hubtether("check", "--offline", "--config", self.config)
        self.assertEqual(result.returncode, 1, result.stderr)  # The credentials are missing; a bad config is 2.
        self.assertIn("hub-a/ca.crt", result.stdout)

    def test_in_the_plain_examples_a_worker_can_read_nothing_of_anothers(self):
        own = {("fleet", "worker-1"), ("fleet", "hubtether-worker-1"), ("fleet-worker-1",)}
        own |= {("fleet-hubtether", f"worker-1.{box}") for box in ("requests", "holds", "rescue")}
        examples = {PACKAGING / "manifests/config.yaml": set(), REPOSITORY / "config/kubernetes.yaml": {("bundles",)}}
        for file, shared in examples.items():
            self.config.write_text(file.read_text().replace(".example.com", ".invalid"))
            printed = run_hubtether("manifests", "--hub", "--offline", "--config", self.config).stdout
            reach = {
                (role["metadata"].get("namespace"), *rule.get("resourceNames", []))
                for role in yaml.safe_load_all(printed)
                for rule in role.get("rules", [])
            }
            self.assertEqual(reach, own | shared, file)

    def test_the_example_fleet_file_is_the_plain_example_without_a_name_and_credentials(self):
        fleet, agent = (
            yaml.safe_load((REPOSITORY / "config" / name).read_text()) for name in ("fleet.yaml", "kubernetes.yaml")
        )
        del agent["cluster"]["name"], agent["report"]
        agent["hubs"] = [{key: hub[key] for key in ("name", "endpoint")} for hub in agent["hubs"]]
        self.assertEqual(fleet, agent)

    def test_no_shipped_config_lets_a_rollback_hold_lapse(self):
        self.uncomment_config()
        for file in (self.config, PACKAGING / "manifests/config.yaml", *(REPOSITORY / "config").glob("*.yaml")):
            self.assertEqual(yaml.safe_load(file.read_text()).get("rollback", {}).get("hold", "never"), "never", file)

    def test_the_man_page_renders_and_has_every_command_and_option(self):
        page = attempt("man", "--warnings=w", "--local-file", self.root / "usr/share/man/man1/hubtether.1.gz")
        self.assertEqual(page.stderr, "")
        for command, options in self.commands.items():
            self.assertRegex(page.stdout, rf"(?m)^ +{command.replace(' ', ' +')}\b")
            for option in options:
                self.assertIn(option, page.stdout)

    def check_completion(self, complete):
        def words(line):
            return {word for word in complete(line) if not word.startswith("-")}

        of_fleet = {command.removeprefix("fleet ") for command in self.commands if " " in command}
        for prefix in ("", "help "):
            self.assertEqual(words(prefix), {command for command in self.commands if " " not in command})
            self.assertEqual(words(f"{prefix}fleet "), of_fleet)
        self.assertEqual(words("completion "), {"bash", "zsh", "fish"})
        for command, options in self.commands.items():
            self.assertEqual(complete(f"{command} --"), options, command)
        self.uncomment_config()
        for command in ("diff", "rescue", "fleet promote"):
            self.assertEqual(complete(f"{command} --config {self.config} h"), {"hub-a", "hub-b"})
        for command in ("approve", "disown"):
            self.assertEqual(complete(f"{command} --config {self.config} --rule "), {"config", "shop"})

        # The fleet commands find their file in the working directory.
        (self.root / "fleet.yaml").write_text("hubs:\n  - {name: here, endpoint: x}\n")
        self.assertEqual(complete("fleet promote h"), {"here"})

    def test_the_completion_command_prints_the_installed_scripts(self):
        for shell, file in COMPLETIONS.items():
            self.assertEqual(run_hubtether("completion", shell).stdout, (self.root / file).read_text(), shell)

    def test_bash_completes_commands_options_hubs_and_rules(self):
        script = """source "$0"; COMP_WORDS=(hubtether "$@") COMP_CWORD=$#
            _hubtether hubtether "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        bash = (*self.shell_env, "bash", "-c", script, self.root / COMPLETIONS["bash"])
        self.check_completion(lambda line: set(run(*bash, *line.split(" "), cwd=self.root).split()))

    def test_zsh_completes_commands_options_hubs_and_rules(self):
        zsh = (*self.shell_env, "zsh", Path(__file__).with_name("complete.zsh"), (self.root / COMPLETIONS["zsh"]).parent)
        self.check_completion(lambda line: set(run(*zsh, f"hubtether {line}", cwd=self.root).split()))

    def test_fish_completes_commands_options_hubs_and_rules(self):
        script = 'source $argv[1]; complete --do-complete "hubtether $argv[2]" | cut -f 1'
        fish = (*self.shell_env, "fish", "--no-config", "-c", script, self.root / COMPLETIONS["fish"])
        self.check_completion(lambda line: set(run(*fish, line, cwd=self.root).split()))
