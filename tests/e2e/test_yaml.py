"""A bundle's files are read as kubectl reads them. kubectl itself says how, on generated documents."""

import base64
import json
import os
import random
import subprocess

from bundles import BundleTest

from tools.lab.programs import program

SEED = int(os.environ.get("HUBTETHER_YAML_SEED", "1"))

WORDS = """
    yes No ON off y N true FALSE tRuE 0 -0 +1 007 0644 08 0o17 0O17 0x1F 0X_f -0x1f 0b101 -0b11 1_000 1__0 _1 1_ 12:30
    1.0 1. .5 -.5 +.5e1 1e3 1E-3 1e 1.e2 1_0.5 .5_0 ._5 .5_ 0.1 -0.0 1e17 1e21 1e-7 1e999 0x 0x1p4 inf NaN 9223372036854775807
    -9007199254740991 2026-01-01 2026-01-01T10:00:00Z 1.2.3 500m = << a:b a#b http://h:80/p a\\'b é 😀 -a --a
""".split()
NULLS = ["~", "null", "Null", "NULL"]
ESCAPES = [f"\\{each}" for each in [*"0abtnvfre \"'\\N_LP\t", "x41", "xe9", "u00a0", "u2028", "U0001F600"]]
# No two of these are the same key for kubectl.
KEYS = ["a", "b c", "'y'", '"<<"', "on", "No", "0x10", "010", "1.50", "2026-01-01", "!!str off", "é"]
TAGGED = ["!!str 1", "!!str ~", "!!str", '!!int "0x10"', "!!float 1", "!!float '2.5'", '!!bool "yes"', "! 1", "!own 1"]


class Writer:
    """Writes valid YAML in as many ways as it knows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.anchors = []
        self.anchored_maps = []

    def some(self, make, most=4, least=0):
        return [make() for _ in range(self.random.randint(least, most))]

    def keys(self):
        return self.random.sample(KEYS, self.random.randint(1, 4)) + self.some(lambda: "a", 1)

    def quoted(self, indent):
        breaks = [f"\n{indent}", f" \n\n{indent} "]
        if self.pick([True, False]):
            return "'" + "".join(self.some(lambda: self.pick(["a", " ", "''", "\\", '"', ":,", *breaks]), 8)) + "'"
        pieces = ["a", " ", "\t", "'", " #", ":]", f"\\\n{indent}", *breaks, *ESCAPES]
        return '"' + "".join(self.some(lambda: self.pick(pieces), 8)) + '"'

    def block_scalar(self, indent):
        lines = self.some(lambda: self.pick(["", "", "a b", "a ", " deeper", "\ttab", "# c", "- d: \\'", "---"]), 6)
        header = self.pick("|>") + self.pick(["", "+", "-"]) + self.pick(["2", ""])
        lines = lines if "2" in header else ["first", *lines]
        return header + self.pick(["", " # c"]) + "".join(f"\n{indent}{line}" if line else "\n" for line in lines)

    def binary(self):
        content = self.pick([b"text\n", "é😀".encode(), b"\xe2\x82", self.random.randbytes(5)])
        return "!!binary " + base64.b64encode(content).decode()

    def flow(self, indent, depth):
        inner = lambda: self.flow(indent, depth - 1)
        forms = [
            lambda: self.pick(WORDS),
            lambda: self.pick(TAGGED) + " ",
            lambda: self.quoted(indent),
            lambda: f"[{self.pick(NULLS)}, {self.pick([*WORDS, 'a::'])}]",
            lambda: f"two\n{indent}lines",
            lambda: f"*{self.pick(self.anchors)} " if self.anchors else self.binary(),
            self.binary,
        ]
        if depth > 0:
            forms.append(lambda: "[" + ", ".join(self.some(inner)) + "]")
            forms.append(lambda: "{" + f",\n{indent}".join(f"{key}: {inner()}" for key in self.keys()) + "}")
        return self.pick(forms[:1] * 3 + forms)()

    def merge(self, indent):
        one = lambda: self.pick([f"*{name} " for name in self.anchored_maps] + ["{a: 1, on: 2}", "{a: 3}"])
        return f"\n{indent}<<: " + self.pick([one(), f"[{one()}, {one()}]"])

    def block(self, indent, depth):
        """What follows "key: " or "- ". Its own lines start with `indent`."""
        inner = lambda: self.block(indent + "  ", depth - 1)
        form = self.pick(["flow", "flow", "text"] + (["list", "map", "map"] if depth > 0 else []))
        if form == "flow":
            return self.flow(indent, 2)
        if form == "text":
            text = self.block_scalar(indent)
        elif form == "list":
            text = "".join(self.some(lambda: f"\n{indent}- {inner()}", least=1))
        else:
            merges = lambda: self.merge(indent) if self.random.random() < 0.2 else ""
            text = "".join(f"{merges()}\n{indent}{key}: {inner()}" for key in self.keys()) + merges()
        if depth > 1 or "*" in text:  # Aliases of aliases would soon pass the limits.
            return text
        self.anchors.append(name := f"n{len(self.anchors)}")
        self.anchored_maps += [name] if form == "map" else []
        return f"&{name} {text}"

    def cases(self, count):
        self.anchors, self.anchored_maps = [], []
        return {f"case{index}": self.block("    ", 2) for index in range(count)}


class AsKubectl(BundleTest):
    def read_by_kubectl(self, file):
        command = [program("kubectl"), f"--kubeconfig={self.worker.cluster.admin_kubeconfig}", "annotate", "--local"]
        command += ["--filename=-", "--output=json", "read=yes"]
        result = subprocess.run(command, input=file.encode(), capture_output=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        objects = json.loads(b"[%b]" % result.stdout.replace(b"\n}\n{", b"\n},{"))
        return {each["metadata"]["name"]: each["spec"] for each in objects}

    def test_generated_documents(self):
        writer = Writer(SEED)
        documents = {f"g{index}": writer.cases(40) for index in range(12)}
        documents["words"] = {f"case{index}": word for index, word in enumerate(WORDS)}
        documents["last"] = {"text": ">+\n    no line end follows"}
        separators = ["\n---\n", "\n--- # c\n", "\n---#\n", "\n...\n---\n", "\n\n---\r\n---\n"]
        file = "".join(
            f"apiVersion: {self.scenario.name}.test/v1\nkind: Gauge\nmetadata: {{name: {name}}}\nspec:"
            + "".join(f"\n  {key}: {text}" for key, text in cases.items())
            + ("" if name == "last" else writer.pick(separators))
            for name, cases in documents.items()
        )
        expected = self.read_by_kubectl(file)

        self.worker.cluster.install(self.gauge_definition())
        metadata = {"labels": {"hubtether.io/bundle": ""}}
        files = {"all.yaml": base64.b64encode(file.encode()).decode()}
        self.hub_a.config_maps.apply("generated", metadata=metadata, binaryData=files)
        self.ship()
        for name, cases in documents.items():
            arrived = self.gauges()[name]["spec"]
            for key, text in cases.items():
                with self.subTest(f"seed {SEED}: {text}"):  # As JSON, since True == 1 in Python.
                    self.assertEqual(json.dumps(arrived[key]), json.dumps(expected[name][key]))
