"""An agent that misbehaves must fail its test. Shell scripts play the misbehaving agents."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tools.lab import Agent, run_hubtether, wait_until


class AgentWrapperTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.program = self.folder / "hubtether"
        self.enterContext(mock.patch.dict(os.environ, HUBTETHER=str(self.program)))

    def pretend(self, script):
        self.program.write_text(f"#!/bin/sh\n{script}\n")
        self.program.chmod(0o755)

    def launch(self, on_sigterm):
        self.pretend(f"trap '{on_sigterm}' TERM; echo started; while :; do sleep 0.02; done")
        agent = Agent({}, self.folder)
        agent.launch()
        wait_until("the trap to be set", agent.log)
        return agent

    def test_only_status_0_is_a_clean_end(self):
        self.launch("exit 0").stop()
        with self.assertRaisesRegex(AssertionError, "status 3"):
            self.launch("exit 3").stop()

    def test_a_sanitizers_report_fails_whatever_the_status(self):
        for report in ("==7==ERROR: LeakSanitizer: detected memory leaks", "a.cpp:1:2: runtime error: overflow"):
            with self.subTest(report), self.assertRaisesRegex(AssertionError, report):
                self.launch(f'echo "{report}" >&2; exit 0').stop()

    def test_an_agent_that_ends_by_itself_fails(self):
        self.pretend("exit 0")
        agent = Agent({}, self.folder)
        self.addCleanup(agent.kill)
        with self.assertRaisesRegex(AssertionError, "ended by itself"):
            agent.start()

    def test_a_command_may_fail_but_not_crash(self):
        self.pretend("exit 2")
        self.assertEqual(run_hubtether("check").returncode, 2)
        self.pretend("kill -KILL $$")
        with self.assertRaisesRegex(AssertionError, "signal 9"):
            run_hubtether("check")

    def test_the_developers_proxy_is_not_inherited(self):
        self.pretend('echo "$HTTPS_PROXY$https_proxy"')
        with mock.patch.dict(os.environ, HTTPS_PROXY="http://a.invalid", https_proxy="http://b.invalid"):
            self.assertEqual(run_hubtether().stdout, "\n")
