"""A real Prometheus on loopback that scrapes one target."""

import json
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from ruamel.yaml import YAML

from scripts.src.kafka.ports import free_ports
from tests.monitoring.traffic import get
from tests.support.broker import ROOT
from tests.support.kafka import eventually
from tests.support.programs import require

RULE_FILE = ROOT / "helm/stream-guard/files/alerts.yaml"
RULES = [rule for group in YAML(typ="safe").load(RULE_FILE)["groups"] for rule in group["rules"]]


@contextmanager
def prometheus(folder, target, *rule_files):
    """Yields a function that asks its HTTP API."""
    job = {"job_name": "stream-guard", "static_configs": [{"targets": [target]}]}
    config = folder / "prometheus.json"
    pace = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config.write_text(
        json.dumps({"global": pace, "scrape_configs": [job], "rule_files": list(map(str, rule_files))})
    )
    (port,) = free_ports(1)

    def ask(endpoint, **parameters):
        status, body, _ = get(port, f"/api/v1/{endpoint}?{urlencode(parameters)}")
        assert status == 200, (parameters, body)
        return json.loads(body)["data"]

    def ready():
        assert process.poll() is None, "Prometheus has exited"
        with suppress(OSError):
            return get(port, "/-/ready")[0] == 200

    flags = [f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}", "--log.level=warn"]
    with subprocess.Popen(
        [require("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{port}"]
    ) as process:
        try:
            eventually(ready)
            yield ask
        finally:
            process.kill()


@contextmanager
def alerting(folder, guard):
    """Yields a wait until just the given alerts fire. The rules lose their `for`, which promtool tests."""
    file = folder / "rules.json"
    file.write_text(
        json.dumps({"groups": [{"name": "at once", "rules": [each | {"for": "0s"} for each in RULES]}]})
    )
    with prometheus(folder, guard.url.removeprefix("http://"), file) as ask:

        def firing():
            found = [alert["labels"] for alert in ask("alerts")["alerts"]]
            return {
                (each["alertname"].removeprefix("StreamGuard"), each["contract"], each.get("owner"))
                for each in found
            }

        def await_alerts(*wanted):
            try:
                guard.until(lambda: firing() == set(wanted))
            finally:
                print(firing())

        # A rate needs a sample from before the trouble.
        guard.until(lambda: ask("query", query="stream_guard_assigned_partitions > 0")["result"])
        yield await_alerts
