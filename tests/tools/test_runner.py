"""The end-to-end runner must not let a failure pass, nor an exclusive test share the fleet."""

import threading
import unittest

from tools import e2e
from tools.e2e.runner import run_all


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
