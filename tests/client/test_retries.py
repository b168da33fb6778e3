"""The client behind a gateway that loses answers and sheds load."""

import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tagmine
from tests.support.commands import RNASEQ


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(self.headers)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            self.answer(*fault, b"")
            return
        answer = self.server.http.post(self.path, content=body, headers=dict(self.headers))
        if fault != "lose":
            self.answer(answer.status_code, answer.headers, answer.content)

    def answer(self, status, headers, content):
        self.send_response(status)
        for name in {"content-type", "retry-after"} & set(headers):
            self.send_header(name, headers[name])
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def gateway(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.http, server.seen, server.faults = service.http, [], []
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with tagmine.Client(url, service.key, patience=10) as server.client:
            yield server
        server.shutdown()


def test_a_job_whose_answer_was_lost_is_made_once(gateway, client, stress):
    gateway.faults += ["lose", (503, {})]
    reference = uuid.uuid4().hex
    job = gateway.client.submit("qc", stress, reference=reference)
    assert len(gateway.seen) == 3
    assert [item["id"] for item in client.items("jobs", reference=reference)] == [job.id]


def test_an_upload_whose_answer_was_lost_is_sent_whole_again_and_made_once(gateway, client):
    gateway.faults += ["lose"]
    name = uuid.uuid4().hex
    dataset = gateway.client.upload(RNASEQ / "counts.tsv", name=name)
    assert dataset.view["n_features"] == 3_000
    assert [item["id"] for item in client.items("datasets") if item["name"] == name] == [dataset.id]


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"retry-after": "3600"}),
        (503, {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}),
        (500, {}),
    ],
)
def test_what_will_not_pass_within_the_clients_patience_is_not_repeated(gateway, stress, fault):
    gateway.faults += [fault]
    with pytest.raises(tagmine.ServiceError, match=str(fault[0])):
        gateway.client.submit("qc", stress)
    assert len(gateway.seen) == 1
