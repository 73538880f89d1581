"""The reading half of Cloud Storage's JSON API, over the working directory.

It runs as a process, `python gcs.py PORT`, because Arrow holds the GIL while it opens an object.
"""

import json
import sys
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

ROOT = Path.cwd()


class FakeGCS(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        name = unquote(url.path.partition("/o/")[2])
        if url.path.endswith("/o"):
            prefix = query.get("prefix", "")
            paths = sorted(str(p.relative_to(ROOT)) for p in ROOT.rglob("*") if p.is_file())
            paths = [path for path in paths if path.startswith(prefix)]
            deep = [p for p in paths if "delimiter" in query and "/" in p[len(prefix) :]]
            prefixes = sorted({path[: path.index("/", len(prefix)) + 1] for path in deep})
            items = [self.describe(path) for path in paths if path not in deep]
            self.answer(200, json.dumps({"items": items, "prefixes": prefixes}).encode())
        elif not (ROOT / name).is_file():
            self.answer(404, b"{}")
        elif query.get("alt") == "media":
            first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
            self.answer(200, (ROOT / name).read_bytes()[int(first) : int(last or 2**30) + 1])
        else:
            self.answer(200, json.dumps(self.describe(name)).encode())

    def describe(self, name):
        stat = (ROOT / name).stat()
        updated = datetime.fromtimestamp(stat.st_mtime, UTC).isoformat()
        size = str(stat.st_size)
        return {"bucket": "b", "name": name, "size": size, "updated": updated, "generation": "1"}

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), FakeGCS).serve_forever()
