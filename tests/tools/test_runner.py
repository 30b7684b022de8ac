"""The end-to-end runner must not let a failure pass, nor an exclusive test share the fleet."""

import contextlib
import io
import threading
import unittest
from pathlib import Path

from tools import e2e
from tools.e2e.runner import Outcome, report_all, run_all
from tools.e2e.sanitizing import TURNS, is_sanitized
from tools.lab.programs import chosen_hubtether


def run(test_class):
    tests = list(unittest.TestLoader().loadTestsFromTestCase(test_class))
    return {outcome.test.rpartition(".")[2]: outcome.complaints for outcome in run_all(tests, jobs=4)}


class RunnerTest(unittest.TestCase):
    def test_failures_errors_subtests_cleanups_and_skips_all_count(self):
        class Sample(unittest.TestCase):
            def test_passes(self):
                pass

            def test_fails(self):
                self.fail()

            def test_raises(self):
                raise OSError

            def test_fails_in_a_subtest(self):
                with self.subTest():
                    self.fail()

            def test_fails_in_a_cleanup(self):
                self.addCleanup(self.fail)

            def test_skips(self):
                self.skipTest("no server")

        outcomes = run(Sample)
        self.assertEqual(len(outcomes), 6)
        self.assertEqual([name for name, complaints in outcomes.items() if not complaints], ["test_passes"])

    def test_tests_run_side_by_side_and_exclusive_ones_afterwards(self):
        meeting = threading.Barrier(2, timeout=10)
        finished = []

        class Sample(e2e.EndToEndTest):
            def setUp(self):
                pass  # No fleet.

            @e2e.exclusive
            def test_alone(self):
                self.assertEqual(len(finished), 2)

            def test_one(self):
                finished.append(meeting.wait())

            def test_two(self):
                finished.append(meeting.wait())

        self.assertEqual(run(Sample), {"test_alone": [], "test_one": [], "test_two": []})

    def test_a_test_gets_the_agent_that_is_named_for_it_and_the_next_one_does_not(self):
        seen = []

        class Sample(unittest.TestCase):
            def test_looks(self):
                seen.append(chosen_hubtether.get())

            test_looks_again = test_looks

        tests = list(unittest.TestLoader().loadTestsFromTestCase(Sample))
        list(run_all(tests, 1, {tests[0].id(): Path("sanitized")}))
        self.assertEqual(seen, [Path("sanitized"), None])

    def test_one_failure_or_no_test_fails_the_run(self):
        good, bad = Outcome("good", 1, [], False), Outcome("bad", 1, ["why"], False)
        with contextlib.redirect_stdout(io.StringIO()):
            self.assertEqual([report_all(each) for each in ([good] * 20, [bad, good], [])], [True, False, False])

    def test_the_sanitizers_see_a_test_of_faults_in_every_turn_and_any_other_in_one(self):
        for test, turns in (("test_api_faults.A.test_b", TURNS), ("test_mirror.A.test_faults", 1)):
            self.assertEqual(sum(is_sanitized(test, 1234 + turn) for turn in range(TURNS)), turns)
