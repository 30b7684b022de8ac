"""The API server really answers the agent's consistent lists from its watch cache. On etcd 3.4.23 this fails."""

import re

from artifacts import run
from tools.e2e import EndToEndTest, exclusive
from tools.lab.programs import program


def lists_from_the_cache(cluster):
    metrics = run(program("kubectl"), "--kubeconfig", cluster.admin_kubeconfig, "get", "--raw", "/metrics")
    samples = re.findall(r"(?m)^apiserver_watch_cache_consistent_read_total\{(.*)\} (\S+)$", metrics)
    wanted = {'resource="configmaps"', 'success="true"', 'fallback="false"'}
    return sum(float(value) for labels, value in samples if wanted <= set(labels.split(",")))


class WatchCache(EndToEndTest):
    @exclusive  # The metric counts every client's lists.
    def test_it_serves_each_list_that_proves_a_prune(self):
        self.hub_a.put("doomed", "1")
        self.follow_hub_a()
        self.worker.wait_for("doomed", "1")
        trail, before = self.hub_a.audit(), lists_from_the_cache(self.hub_a.cluster)
        self.hub_a.config_maps.delete("doomed")
        self.worker.wait_for("doomed", None)

        lists = [request for request in trail.requests() if (request.verb, request.resource) == ("list", "configmaps")]
        self.assertTrue(lists)
        self.assertEqual(lists_from_the_cache(self.hub_a.cluster) - before, len(lists))
