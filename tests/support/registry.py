"""A Confluent-compatible schema registry on loopback, with faults that a test can switch on."""

import base64
import hashlib
import json
import re
import socket
import ssl
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from scripts.src.kafka.ports import free_ports
from tests.support.proto_text import as_descriptor, as_text

PAGE = "<html><body><h1>nginx</h1></body></html>"
CANNED = {
    "401": (401, {"error_code": 401, "message": "Unauthorized"}),
    "403": (403, {"error_code": 40301, "message": "User is denied operation Read"}),
    "429": (429, {"error_code": 42901, "message": "Too many requests"}),
    "500": (500, {"error_code": 50001, "message": "Error in the backend data store"}),
    "proxy_200": (200, PAGE),
    "proxy_404": (404, PAGE),
    "proxy_json_200": (200, {"status": "ok"}),
    "proxy_json_404": (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
}
RULES = ("metadata", "ruleSet")
INCOMPATIBLE = "Schema being registered is incompatible with an earlier schema"
FAULTS = ("down", "hang", *CANNED)


class Problem(Exception):
    def __init__(self, code, message, status=None):
        self.answer = status or int(str(code)[:3]), {"error_code": code, "message": message}


@dataclass
class Version:
    subject: str
    version: int
    id: int
    content: dict
    deleted: bool = False

    @property
    def guid(self):
        return str(uuid.UUID(bytes=hashlib.md5(json.dumps(self.content).encode()).digest()))


class FakeRegistry:
    """Use it as a context manager, and point clients at `url`.

    Set `fault` to one of FAULTS, or to None. `requests` lists every request as `METHOD PATH`.
    `without` names the routes that it lacks: "guids" (as Karapace), "bulk", "id_versions".
    A subject in `frozen` refuses new versions as incompatible. So does one whose level, in `levels` (under
    None the registry's), is not NONE, if `compatible(new, old)` says so of the schemas' texts.
    `denies(method, path)` picks the requests that get a 403; with `hides_ids`, so do unknown ids, as
    on Redpanda. `without` may also name "json_references" (as Karapace).
    """

    media_type = "application/vnd.schemaregistry.v1+json"

    def __init__(self, *, basic_auth=None, bearer_token=None, tls: ssl.SSLContext | None = None, without=()):
        self.requests, self.versions, self.frozen, self.without = [], [], set(), set(without)
        self.levels, self.modes, self.hides_ids = {None: "NONE"}, {None: "READWRITE"}, False
        self.compatible, self.denies = (lambda new, old: True), (lambda method, path: False)
        self.headers = {}
        """Those of the last request."""
        self.authorization = bearer_token and f"Bearer {bearer_token}"
        if basic_auth:
            self.authorization = "Basic " + base64.b64encode(basic_auth.encode()).decode()
        self.tls, self._fault, self._server, self._port = tls, None, None, free_ports(1)[0]
        self._last_id, self._connections = {}, set()
        self._changed = threading.Condition()

    def __enter__(self):
        self._listen()
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._port}"
        return self

    def __exit__(self, *_):
        self.fault = "down"

    @property
    def fault(self):
        return self._fault

    @fault.setter
    def fault(self, fault):
        assert fault is None or fault in FAULTS
        with self._changed:
            self._fault = fault
            self._changed.notify_all()
        if fault == "down" and self._server:
            self._close()
        elif fault != "down" and not self._server:
            self._listen()

    def add(self, subject, schema, schema_type="AVRO", references=(), schema_id=None, **rules):
        """Register text, or else JSON, and return its id.

        A reference is (name, subject, version). `rules` are `ruleSet` and `metadata`.
        """
        body = {
            **rules,
            "schema": schema if isinstance(schema, str) else json.dumps(schema),
            "schemaType": schema_type,
            "references": [
                dict(zip(("name", "subject", "version"), each, strict=True)) for each in references
            ],
        }
        with self._changed:
            return self._store(subject, _content(body), schema_id).id

    def guid(self, schema_id):
        return uuid.UUID(next(each.guid for each in self.versions if each.id == schema_id))

    def delete(self, subject, version=None, permanent=False):
        with self._changed:
            for each in self.under(subject, deleted=True):
                if version in (None, each.version):
                    each.deleted = True
                    if permanent:
                        self.versions.remove(each)

    def under(self, subject, deleted=False):
        subject = subject.removeprefix(":.:")
        return [each for each in self.versions if each.subject == subject and (deleted or not each.deleted)]

    def answer(self, method, target, authorization, body):
        """The status and the body, or None to hang up."""
        with self._changed:
            self.requests.append(f"{method} {target}")
            if self._fault == "hang":
                self._changed.wait_for(lambda: self._fault != "hang")
                return None
            if self._fault:
                return CANNED.get(self._fault)
            if self.authorization and authorization != self.authorization:
                return CANNED["401"]
            url = urlsplit(target)
            if self.denies(method, unquote(url.path)):
                return CANNED["403"]
            steps = [unquote(step) for step in url.path.strip("/").split("/")]
            try:
                return 200, self._route([method, *steps], dict(parse_qsl(url.query)), body)
            except Problem as problem:
                return problem.answer

    def _route(self, request, query, body):
        deleted = query.get("deleted", "").lower() == "true"
        match request:
            case ["GET", "schemas"] if "bulk" not in self.without:
                found = [each for each in self.versions if each.subject.startswith(query["subjectPrefix"])]
                return [self._shown(each, query) for each in found if deleted or not each.deleted][:1000]
            case ["GET", "schemas", "ids", number]:
                return self._shown(self._with_id(number, query)[0], query, placed=False)
            case ["GET", "schemas", "ids", number, "versions"] if "id_versions" not in self.without:
                found = [each for each in self._with_id(number, query) if deleted or not each.deleted]
                return [{"subject": each.subject, "version": each.version} for each in found]
            case ["GET", "schemas", "guids", guid] if "guids" not in self.without:
                found = _some([each for each in self.versions if each.guid == guid], 40403, "Schema")
                return self._shown(found[0], query, placed=False)
            case ["GET", "subjects"]:
                return sorted({each.subject for each in self.versions if deleted or not each.deleted})
            case ["POST", "subjects", subject, "versions"]:
                return self._shown(self._register(subject, json.loads(body)), query)
            case [method, "config" | "mode" | "compatibility" as root, *rest]:
                return self._policy_route([method, root, *rest], body)
            case [method, "subjects", subject, *rest]:
                versions = _some(self.under(subject, deleted), 40401, "Subject")
                return self._subject_route([method, *rest], versions, query, body)
        raise Problem(404, "HTTP 404 Not Found")

    def _policy_route(self, request, body):
        match request:
            case ["GET", "config", *subject]:
                return {"compatibilityLevel": _some(self.levels.get(*subject or [None]), 40408, "Level")}
            case ["PUT", "config", subject]:
                self.levels[subject] = json.loads(body)["compatibility"]
                return json.loads(body)
            case ["GET", "mode", *subject]:
                return {"mode": _some(self.modes.get(*subject or [None]), 40409, "Mode")}
            case ["POST", "compatibility", "subjects", subject, "versions"]:
                if "json_references" in self.without:
                    _some(self.under(subject), 40401, "Subject")
                fits = self._fits(subject, self._checked(subject, json.loads(body)))
                return {"is_compatible": fits, "messages": [] if fits else [INCOMPATIBLE]}
        raise Problem(404, "HTTP 404 Not Found")

    def _subject_route(self, request, versions, query, body):
        match request:
            case ["GET", "versions"]:
                return [each.version for each in versions]
            case ["GET", "versions", "latest"]:
                return self._shown(versions[-1], query)
            case ["GET", "versions", number]:
                found = [each for each in versions if str(each.version) == number]
                return self._shown(_some(found, 40402, "Version")[0], query)
            case ["POST"]:
                content = self._checked(versions[0].subject, json.loads(body))
                found = [each for each in versions if each.content == content]
                return self._shown(_some(found, 40403, "Schema")[0], query)
        raise Problem(404, "HTTP 404 Not Found")

    def _with_id(self, number, query):
        if not -(2**31) <= int(number) < 2**31:
            raise Problem(404, "HTTP 404 Not Found")
        context = _context(query.get("subject", ""))
        found = [v for v in self.versions if v.id == int(number) and _context(v.subject) == context]
        if self.hides_ids and not found:
            raise Problem(403, "Forbidden (missing required ACLs)")
        return _some(found, 40403, "Schema")

    def _checked(self, subject, body):
        content = _content(body)
        if "json_references" in self.without and body.get("references") and body.get("schemaType") == "JSON":
            raise Problem(44302, "Schema references are not supported for 'JSON' schema type", status=422)
        for reference in content.get("references", ()):
            if self._referred(subject, reference) is None:
                raise Problem(42201, f"Invalid schema: no schema reference found for {reference['subject']}")
        return content

    def _fits(self, subject, content):
        versions = self.under(subject)
        if any(each.content == content for each in versions):
            return True
        unchecked = not versions or self.levels.get(subject, self.levels[None]) == "NONE"
        return subject not in self.frozen and (
            unchecked or self.compatible(content["schema"], versions[-1].content["schema"])
        )

    def _register(self, subject, body):
        if self.modes.get(subject, self.modes[None]) != "READWRITE":
            raise Problem(42205, f"Subject {subject} is in read-only mode")
        # As in Confluent's, a version that states no rules has those of the one before it.
        before = self.under(subject)[-1].content if self.under(subject) else {}
        content = self._checked(subject, {key: before.get(key) for key in RULES} | body)
        if not self._fits(subject, content):
            raise Problem(409, INCOMPATIBLE)
        return self._store(subject, content)

    def _store(self, subject, content, schema_id=None):
        subject, context = subject.removeprefix(":.:"), _context(subject)
        twins = [
            each for each in self.versions if each.content == content and _context(each.subject) == context
        ]
        for twin in twins:
            if twin.subject == subject and not twin.deleted:
                return twin
        last_id = self._last_id.get(context, 0)
        schema_id = schema_id or (twins[0].id if twins else last_id + 1)
        self._last_id[context] = max(last_id, schema_id)
        number = max((each.version for each in self.under(subject, deleted=True)), default=0) + 1
        self.versions.append(Version(subject, number, schema_id, content))
        return self.versions[-1]

    def _referred(self, parent, reference):
        subject = reference["subject"]
        versions = self.under(
            subject if subject.startswith(":.") else _context(parent) + subject, deleted=True
        )
        return next((each for each in versions if each.version == reference["version"]), None)

    def _imports(self, version):
        files = {}
        for reference in version.content.get("references", ()):
            referred = self._referred(version.subject, reference)
            files |= {reference["name"]: referred.content["schema"], **self._imports(referred)}
        return files

    def _shown(self, version, query, placed=True):
        shown = dict(version.content)
        if query.get("format") == "serialized" and shown.get("schemaType") == "PROTOBUF":
            shown["schema"] = as_descriptor(shown["schema"], self._imports(version))
        if "guids" not in self.without:
            shown["guid"] = version.guid
        if placed:
            shown |= {"subject": version.subject, "version": version.version, "id": version.id}
        return shown

    def _listen(self):
        self._server = server = _Server(("127.0.0.1", self._port), _Handler)
        server.registry, server.connections = self, self._connections
        if self.tls:
            server.socket = self.tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def _close(self):
        self._server.shutdown()
        self._server.server_close()
        self._server = None
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def _some(found, code, what):
    if not found:
        raise Problem(code, f"{what} not found")
    return found


def _context(subject):
    match = re.match(r":\.[^:]+:", subject)
    return match[0] if match else ""


def _content(body):
    """As the registry stores it: layout dropped, Avro's type left out, Protobuf as text."""
    schema_type = body.get("schemaType") or "AVRO"
    try:
        if schema_type == "PROTOBUF":
            content = {"schema": as_text(body["schema"])}
        else:
            content = {"schema": json.dumps(json.loads(body["schema"]), separators=(",", ":"))}
    except ValueError:
        raise Problem(42201, "Invalid schema") from None
    if schema_type != "AVRO":
        content["schemaType"] = schema_type
    return content | {key: body[key] for key in ("references", *RULES) if body.get(key)}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        with suppress(OSError):  # Clients that time out, or distrust our certificate, hang up.
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.registry.headers = self.headers
        answer = self.server.registry.answer(self.command, self.path, self.headers.get("Authorization"), body)
        if answer is None:
            self.close_connection = True
            return
        status, document = answer
        is_page = isinstance(document, str)
        content = (document if is_page else json.dumps(document)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_page else self.server.registry.media_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
