"""Receives OTLP over HTTP, and decodes it with OpenTelemetry's own protobuf classes.

It prints its port, and appends each span to the file that its argument names, as one JSON object a line.
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def ids_as_base64(members):
    """OTLP's JSON differs from protobuf's own in that its ids are hexadecimal."""
    ids = {key: members[key] for key in ("traceId", "spanId", "parentSpanId") if key in members}
    return members | {key: base64.b64encode(bytes.fromhex(digits)).decode() for key, digits in ids.items()}


def decode(content_type, body):
    request = ExportTraceServiceRequest()
    if content_type == "application/json":
        return json_format.ParseDict(json.loads(body, object_hook=ids_as_base64), request)
    assert content_type == "application/x-protobuf"
    request.ParseFromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has a field that OTLP lacks"
    return request


def texts(attributes):
    return {attribute.key: attribute.value.string_value for attribute in attributes}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        body = self.rfile.read(int(self.headers["content-length"]))
        request = decode(self.headers["content-type"], body)
        with open(sys.argv[1], "a") as file:
            for resource in request.resource_spans:
                for span in (span for scope in resource.scope_spans for span in scope.spans):
                    facts = {
                        "key": self.headers["x-key"],
                        "resource": texts(resource.resource.attributes),
                        "trace": span.trace_id.hex(),
                        "id": span.span_id.hex(),
                        "parent": span.parent_span_id.hex(),
                        "state": span.trace_state,
                        "name": span.name,
                        "kind": span.SpanKind.Name(span.kind),
                        "start": span.start_time_unix_nano,
                        "end": span.end_time_unix_nano,
                        "status": span.status.StatusCode.Name(span.status.code),
                        "attributes": texts(span.attributes),
                    }
                    print(json.dumps(facts), file=file)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Receiver)
print(server.server_port, flush=True)
server.serve_forever()
