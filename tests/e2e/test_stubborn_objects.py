"""An object that cannot be written or deleted says why, and holds up no other."""

from tools.e2e import EndToEndTest
from tools.lab import allow, wait_for_value, wait_until


def job_spec(image):
    pod = {"restartPolicy": "Never", "containers": [{"name": "migrate", "image": image}]}
    return {"template": {"spec": pod}}


class StubbornObjects(EndToEndTest):
    def wait_for_problem(self, agent, name, cause):
        wait_until(
            f"a problem with {name} that mentions {cause}",
            lambda: any(name in each["object"] and cause in each["message"] for each in agent.problems()),
        )

    def test_a_job_with_an_immutable_template(self):
        self.config["sync"].append(self.scenario.mirror_rule("jobs", "batch/v1", "Job"))
        self.hub_a.grant(allow("get list watch", "jobs", "batch"))
        sources, jobs = self.hub_a.objects("batch/v1", "Job"), self.worker.objects("batch/v1", "Job")

        def image():
            job = jobs.get("migrate")
            return job and job["spec"]["template"]["spec"]["containers"][0]["image"]

        sources.create("migrate", spec=job_spec("migrate:1"))
        agent = self.follow_hub_a()
        wait_for_value("the image", image, "migrate:1")

        agent.stop()
        sources.delete("migrate")
        sources.create("migrate", spec=job_spec("migrate:2"))
        agent.start()
        self.wait_for_problem(agent, "migrate", "immutable")
        self.hub_a.put("bystander", "1")
        self.worker.wait_for("bystander", "1")

        jobs.delete("migrate")
        wait_for_value("the image", image, "migrate:2")
        agent.wait_for_count("failed", 0)

        sources.delete("migrate")
        wait_for_value("the image", image, None)

    def test_a_foreign_finalizer_is_named_and_left_in_place(self):
        self.hub_a.put("stuck", "1")
        agent = self.follow_hub_a()
        self.worker.config_maps.merge("stuck", metadata={"finalizers": ["example.com/backup"]})
        self.hub_a.config_maps.delete("stuck")
        self.wait_for_problem(agent, "stuck", "example.com/backup")
        self.assertEqual(self.worker.config_maps["stuck"]["metadata"]["finalizers"], ["example.com/backup"])
        self.worker.config_maps.merge("stuck", metadata={"finalizers": None})
        wait_for_value("the problems", agent.problems, [])

    def test_a_write_is_retried_until_its_namespace_exists(self):
        late = f"{self.worker.namespace}-late"
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret", toNamespace=late))
        self.hub_a.secrets.apply("homeless", stringData={"key": "1"})
        agent = self.follow_hub_a()
        self.wait_for_problem(agent, "homeless", "not found")
        self.assertEqual(agent.metric("hubtether_objects", rule="secrets", state="failed"), 1)
        self.fleet.worker.create_namespace(late)
        wait_until("the Secret", lambda: self.fleet.worker.objects("v1", "Secret", late).get("homeless"))
