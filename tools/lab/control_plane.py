"""One real control plane: an etcd and a kube-apiserver, with a CA of their own."""

import base64
import json
import os
import secrets
import shutil
import signal
import ssl
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from . import audit
from .client import ApiError, Client, Json, Objects
from .manifests import kubeconfig
from .pki import LOOPBACK_NAMES, Authority
from .ports import free_port
from .programs import program
from .waiting import wait_until

_RBAC = "rbac.authorization.k8s.io"
_TOKEN_LIFETIME_SECONDS = 90 * 24 * 3600


@dataclass(frozen=True)
class Identity:
    user: str
    token: str


class ControlPlane:
    """No controllers run unless asked for: a Deployment gets no pods, and nothing is garbage-collected."""

    def __init__(
        self,
        name: str,
        folder: Path,
        *,
        audited: bool = True,
        apiserver: str = "kube-apiserver",
        other_names: Sequence[str] = (),
    ) -> None:
        """`other_names` go in the certificate, for clients whose traffic is forwarded to loopback."""
        folder.mkdir(parents=True)
        self.name = name
        self.folder = folder
        self.port = free_port()
        self.endpoint = f"https://127.0.0.1:{self.port}"
        self.authority = Authority(name, folder)
        self.ca_file = self.authority.certificate
        self.private_name = f"api.{name}.invalid"  # In the certificate, and in no DNS.
        self.issuers: Sequence[str] = [f"https://{self.private_name}"]  # The first one signs. Read at launch().
        self.extra_flags: Mapping[str, object] = {}  # These win, and [] removes a flag. Read at launch().
        self._names = [*LOOPBACK_NAMES, self.private_name, *other_names]
        self.serving = self.authority.issue(name, self._names)
        self.token_signer = self.authority.issue("tokens")
        self.admin = Identity("admin", secrets.token_urlsafe())
        self.api = Client(self.port, self.ca_file, self.admin.token)
        self.admin_kubeconfig = self.write_kubeconfig(folder / "admin.kubeconfig", self.admin.token)
        self._audited = audited
        self._apiserver_program = apiserver
        self._etcd_port = free_port()
        self._etcd_url = f"http://127.0.0.1:{self._etcd_port}"
        self._etcd: subprocess.Popen[bytes] | None = None
        self._apiserver: subprocess.Popen[bytes] | None = None

    def launch(self) -> None:
        """Starts whichever server is not running, and does not wait."""
        self._etcd = self._etcd or self._spawn("etcd", self._etcd_flags())
        self._apiserver = self._apiserver or self._spawn(self._apiserver_program, self._apiserver_flags())

    def wait_ready(self) -> None:
        wait_until(f"{self.name} to be ready", self._is_ready, timeout=180)

    def hang(self) -> None:
        """The kernel goes on accepting connections, and nothing answers them."""
        os.kill(self.pid, signal.SIGSTOP)

    @contextmanager
    def storage_hanging(self) -> Iterator[None]:
        """etcd stands still, and the API server goes on answering what needs no storage."""
        etcd = self.pids[-1]
        os.kill(etcd, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(etcd, signal.SIGCONT)

    def back_up(self) -> None:
        with self.storage_hanging():
            shutil.copytree(self.folder / "etcd", self.folder / "backup")

    def restore(self) -> None:
        """Goes back to back_up(), resourceVersions included."""
        self.close()
        shutil.rmtree(self.folder / "etcd")
        (self.folder / "backup").rename(self.folder / "etcd")
        self.launch()
        self.wait_ready()

    def put_in_storage(self, saved: Json) -> None:
        """Writes an object straight into etcd, as a restore does. The API would give it a new uid and a new manager."""
        metadata = {key: value for key, value in saved["metadata"].items() if key != "resourceVersion"}
        objects = self.objects(saved["apiVersion"], saved["kind"], metadata.get("namespace"))
        group, resource = saved["apiVersion"].rpartition("/")[0], objects.path.rpartition("/")[2]
        if "." in group and not group.endswith(".k8s.io"):
            resource = f"{group}/{resource}"
        elif resource == "services":
            resource = "services/specs"
        key = "/".join(filter(None, ("/registry", resource, metadata.get("namespace"), metadata["name"])))
        entry = {"key": key, "value": json.dumps({**saved, "metadata": metadata})}
        body = {field: base64.b64encode(text.encode()).decode() for field, text in entry.items()}
        with closing(HTTPConnection("127.0.0.1", self._etcd_port)) as etcd:
            etcd.request("POST", "/v3/kv/put", json.dumps(body))
            version = json.load(etcd.getresponse())["header"]["revision"]
        if objects[metadata["name"]]["metadata"]["resourceVersion"] != version:
            raise RuntimeError(f"the API server does not keep that object at {key}")

    def switch_ca(self, authority: Authority) -> None:
        """The running server gets a certificate from that CA. `api` trusts both CAs from now on."""
        self.api.trust(authority.certificate)
        issued = authority.issue(self.name, self._names)
        issued.key.replace(self.serving.key)
        issued.certificate.replace(self.serving.certificate)
        self.ca_file = authority.certificate
        new = ssl.PEM_cert_to_DER_cert(self.serving.certificate.read_text())
        wait_until(
            f"{self.name} to present its new certificate",
            lambda: ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", self.port))) == new,
            timeout=90,
        )

    def kill(self) -> None:
        """Kills the API server. etcd keeps the data."""
        _kill(self._apiserver)
        self._apiserver = None
        self.api.close()

    def resume(self) -> None:
        """Undoes hang() or kill()."""
        self.launch()
        os.kill(self.pid, signal.SIGCONT)
        self.wait_ready()

    def close(self) -> None:
        self.kill()
        _kill(self._etcd)
        self._etcd = None

    def controllers(self, *names: str, extra_flags: Mapping[str, object] = {}) -> AbstractContextManager[None]:
        """Runs these controllers of the real kube-controller-manager. They act on the whole cluster."""
        flags = {
            "controllers": ",".join(names),
            "kube-api-qps": 200,
            "horizontal-pod-autoscaler-sync-period": "1s",
            "flex-volume-plugin-dir": "flex-volumes",
        }
        return self._component("kube-controller-manager", {**flags, **extra_flags})

    def scheduler(self) -> AbstractContextManager[None]:
        return self._component("kube-scheduler", {})

    @property
    def pid(self) -> int:
        """The API server's."""
        if self._apiserver is None:
            raise RuntimeError(f"{self.name} is not running")
        return self._apiserver.pid

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in (self._apiserver, self._etcd) if process]

    def objects(self, api_version: str, kind: str, namespace: str | None = None) -> Objects:
        return self.api.objects(api_version, kind, namespace)

    def create_namespace(self, name: str) -> None:
        self.objects("v1", "Namespace").apply(name)

    def install(self, *definitions: Json) -> None:
        """Applies CRDs and waits until their kinds are served."""
        for definition in definitions:
            self.api.apply(definition)
        for definition in definitions:
            wait_until(f"{definition['metadata']['name']} to be served", lambda: self._serves(definition["spec"]))

    def service_account(self, namespace: str, name: str) -> Identity:
        """Creates the account if need be, and returns a new token for it."""
        accounts = self.objects("v1", "ServiceAccount", namespace)
        accounts.apply(name)
        request = {"spec": {"expirationSeconds": _TOKEN_LIFETIME_SECONDS}}
        issued = self.api.request("POST", f"{accounts.path}/{name}/token", request)
        return Identity(f"system:serviceaccount:{namespace}:{name}", issued["status"]["token"])

    def grant(self, role: str, user: str, rules: Sequence[Json], namespace: str | None = None) -> None:
        """Binds `user` to a role, cluster-wide without `namespace`. The same `role` again replaces its rules."""
        kind = "Role" if namespace else "ClusterRole"
        self.objects(f"{_RBAC}/v1", kind, namespace).apply(role, rules=list(rules))
        self.objects(f"{_RBAC}/v1", f"{kind}Binding", namespace).apply(
            role,
            roleRef={"apiGroup": _RBAC, "kind": kind, "name": role},
            subjects=[{"apiGroup": _RBAC, "kind": "User", "name": user}],
        )
        if rules:
            wait_until(f"the role {role} to take effect", lambda: self._allows(user, rules[-1], namespace))

    def audit(self, user: str) -> audit.AuditTrail:
        return audit.AuditTrail(self.folder / "audit.log", user)

    def write_kubeconfig(self, path: Path, token: str, endpoint: str | None = None) -> Path:
        cluster = {"server": endpoint or self.endpoint, "certificate-authority": str(self.ca_file)}
        path.touch(mode=0o600)
        path.write_text(json.dumps(kubeconfig(cluster, {"token": token}, self.name), indent=2))
        return path

    @contextmanager
    def _component(self, name: str, flags: Mapping[str, object]) -> Iterator[None]:
        alone = {"kubeconfig": self.admin_kubeconfig, "leader-elect": "false", "secure-port": 0}
        process = self._spawn(name, {**alone, **flags})
        try:
            yield
        finally:
            _kill(process)

    def _spawn(self, name: str, flags: dict[str, object]) -> subprocess.Popen[bytes]:
        command = [str(program(name))]
        for flag, value in flags.items():
            command += [f"--{flag}={each}" for each in (value if isinstance(value, list) else [value])]
        with (self.folder / f"{name}.log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _etcd_flags(self) -> dict[str, object]:
        peer_url = f"http://127.0.0.1:{free_port()}"
        return {
            "data-dir": "etcd",
            "unsafe-no-fsync": "true",
            "listen-client-urls": self._etcd_url,
            "advertise-client-urls": self._etcd_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
        }

    def _apiserver_flags(self) -> dict[str, object]:
        (self.folder / "users.csv").write_text(f"{self.admin.token},{self.admin.user},0,system:masters\n")
        flags: dict[str, object] = {
            "etcd-servers": self._etcd_url,
            "bind-address": "127.0.0.1",
            "secure-port": self.port,
            # A loopback address may be advertised only if nothing puts it in an Endpoints object.
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/16",
            "tls-cert-file": self.serving.certificate,
            "tls-private-key-file": self.serving.key,
            "client-ca-file": self.ca_file,
            "token-auth-file": "users.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": list(self.issuers),
            "service-account-key-file": self.token_signer.certificate,
            "service-account-signing-key-file": self.token_signer.key,
            # It would wait for a controller to create each namespace's default account.
            "disable-admission-plugins": "ServiceAccount",
        }
        if self._audited:
            (self.folder / "audit-policy.json").write_text(json.dumps(audit.POLICY))
            (self.folder / "audit.log").touch()
            # The size is in megabytes, and so large that the log is never rotated under a reader.
            flags |= {"audit-policy-file": "audit-policy.json", "audit-log-path": "audit.log"}
            flags |= {"audit-log-maxsize": 1_000_000}
        return {**flags, **self.extra_flags}

    def _is_ready(self) -> bool:
        for name, process in (("etcd", self._etcd), (self._apiserver_program, self._apiserver)):
            if process is None or process.poll() is not None:
                log = (self.folder / f"{name}.log").read_text(errors="replace")
                raise RuntimeError(f"{self.name}'s {name} has ended:\n{log[-2000:]}")
        try:
            self.api.request("GET", "/readyz")
        except (ApiError, HTTPException, OSError):
            return False
        return True

    def _serves(self, spec: Json) -> bool:
        try:
            for version in spec["versions"]:
                self.objects(f"{spec['group']}/{version['name']}", spec["names"]["kind"]).items(limit="1")
        except (ApiError, KeyError):
            return False
        return True

    def _allows(self, user: str, rule: Json, namespace: str | None) -> bool:
        resource, _, subresource = rule["resources"][0].partition("/")
        attributes = {
            "namespace": namespace,
            "verb": rule["verbs"][0],
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule.get("resourceNames", [""])[0],
        }
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        answer = self.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return bool(answer["status"]["allowed"])


def _kill(process: subprocess.Popen[bytes] | None) -> None:
    if process:
        process.kill()
        process.wait()
