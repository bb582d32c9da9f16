"""A real Kubernetes API server and etcd on loopback, and Helm. There are no nodes."""

import json
import os
import secrets
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from ruamel.yaml import YAML

from scripts.src.kafka.ports import free_ports
from tests.support.broker import ROOT
from tests.support.kafka import eventually
from tests.support.programs import require

CHART = ROOT / "helm/stream-guard"
CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}
KINDS = CUSTOM_KINDS | {
    **dict.fromkeys(("ConfigMap", "Namespace", "Pod", "Secret", "Service", "ServiceAccount"), "v1"),
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "Job": "batch/v1",
}


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """`values` go on top of any in the arguments."""
    more = [] if values is None else ["--values", "-"]
    return subprocess.run(
        [require("helm"), *map(str, arguments), *more],
        input=json.dumps(values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
    )


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def variant(name):
    return ["--values", CHART / f"ci/{name}-values.yaml"]


def render(*arguments, values=None, release="guard", chart=CHART):
    """The last object of each kind."""
    result = succeeded(helm("template", release, chart, *arguments, values=values))
    return {each["kind"]: each for each in YAML(typ="safe").load_all(result.stdout) if each}


class Namespace:
    """Enforces the `restricted` pod security profile."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = f"n{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        cluster.create("Namespace", {"metadata": {"name": self.name, "labels": labels}})
        self.create("ServiceAccount", "default")

    def create(self, kind, name, **body):
        return self.cluster.create(kind, {"metadata": {"name": name}, **body}, self.name)

    def list(self, kind, labels=None):
        selector = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
        return self.cluster.call("GET", _path(kind, self.name), params={"labelSelector": selector})["items"]

    def find(self, kind, name):
        only = {"fieldSelector": f"metadata.name={name}"}
        return next(iter(self.cluster.call("GET", _path(kind, self.name), params=only)["items"]), None)

    def patch(self, kind, name, **body):
        """The name may be followed by a subresource."""
        headers = {"Content-Type": "application/merge-patch+json"}
        self.cluster.call("PATCH", f"{_path(kind, self.name)}/{name}", json=body, headers=headers)

    def delete(self, kind, name):
        self.cluster.call("DELETE", f"{_path(kind, self.name)}/{name}")

    def helm(self, *arguments, values=None):
        where = {"values": values, "kubeconfig": self.cluster.kubeconfig}
        return succeeded(helm(*arguments, "--namespace", self.name, **where))

    def install(self, *arguments, values=None, release="guard", chart=CHART):
        """Or upgrade. A warning of the API server's, about security or an unknown field, fails."""
        result = self.helm("upgrade", "--install", release, chart, *arguments, values=values)
        assert "warn" not in result.stderr.lower(), result.stderr
        return result.stdout

    def pod_of(self, workload):
        """Create its first pod, as a controller would. The profile is enforced only on pods."""
        template = workload["spec"]["template"]
        metadata = template["metadata"] | {"name": workload["metadata"]["name"] + "-0"}
        return self.cluster.create("Pod", template | {"metadata": metadata}, self.name)


class Cluster:
    def __init__(self, client, kubeconfig):
        self._client = client
        self.kubeconfig = kubeconfig

    def call(self, method, path, **options):
        response = self._client.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def create(self, kind, body, namespace=None):
        return self.call(
            "POST", _path(kind, namespace), json={"apiVersion": KINDS[kind], "kind": kind, **body}
        )

    def stateful_set_controller(self, folder):
        """A context in which Kubernetes' own controller makes and replaces pods."""
        program = Path(require("kube-apiserver")).resolve().with_name("kube-controller-manager")
        flags = {"controllers": "statefulset", "leader-elect": "false", "secure-port": 0}
        return _server(program, flags | {"kubeconfig": self.kubeconfig}, folder)

    def define(self, kind):
        """A custom resource that takes any content."""
        group, version = KINDS[kind].split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        self.create(
            "CustomResourceDefinition", {"metadata": {"name": f"{kind.lower()}s.{group}"}, "spec": spec}
        )
        eventually(lambda: self._client.get(_path(kind, None)).is_success)


def _path(kind, namespace):
    api = "/api/v1" if KINDS[kind] == "v1" else f"/apis/{KINDS[kind]}"
    return f"{api}{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s"


@contextmanager
def running_cluster(folder):
    port, etcd_port, peer_port = free_ports(3)
    url, store, peer = f"https://127.0.0.1:{port}", *(f"http://127.0.0.1:{n}" for n in (etcd_port, peer_port))
    token, certificate = secrets.token_hex(), folder / "apiserver.crt"
    _write_credentials(folder, url, token, certificate)
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    api = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": url,
        "service-account-key-file": folder / "signing.key",
        "service-account-signing-key-file": folder / "signing.key",
        "service-cluster-ip-range": "192.0.2.0/24",
    }
    with _server("etcd", etcd, folder), _server("kube-apiserver", api, folder) as server:

        def listening():
            assert server.poll() is None, (folder / "kube-apiserver.log").read_text()[-3000:]
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                return True

        eventually(listening, timeout=180)
        with httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=certificate),
            timeout=90,
            trust_env=False,
        ) as client:
            eventually(lambda: client.get("/readyz").is_success, timeout=180, interval=0.3)
            cluster = Cluster(client, folder / "kubeconfig")
            for kind in CUSTOM_KINDS:
                cluster.define(kind)
            yield cluster


def _write_credentials(folder, url, token, certificate):
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "signing.key").write_bytes(key)
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(certificate)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))


@contextmanager
def _server(program, flags, folder):
    command = [require(program), *(f"--{name}={value}" for name, value in flags.items())]
    with (folder / f"{Path(program).name}.log").open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
