"""ClickHouse's HTTP interface in front of chdb, which is the same engine as a library.

Run as `python clickhouse_front.py DIRECTORY PORT PASSWORD`. It speaks as much of the protocol as
clickhouse-connect uses, and keeps a server's default limits on parameters.
"""

import base64
import re
import sys
import threading
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb
import lz4.frame

MOST_FIELDS, LONGEST_FIELD = 1000, 128 * 1024
_NOT_SETTINGS = {"query", "database", "query_id", "wait_end_of_query", "client_protocol_version"}
_INSERT = re.compile(rb"\s*(INSERT\s.*?)\sFORMAT (\w+)\n?", re.DOTALL)
_FORMAT = re.compile(r"\sFORMAT (\w+)\s*$")


def _quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _form(content_type, body):
    message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
        for part in message.get_payload()
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self._body()
        fields = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if self.headers.get_content_type() == "multipart/form-data":
            fields, body = fields | _form(self.headers["Content-Type"], body), b""
        try:
            self._check(fields)
            status, answer, code = 200, self._run(fields, body), None
        except Exception as error:
            found = re.search(r"Code: (\d+)", str(error))
            status, answer, code = 500, str(error).encode(), found[1] if found else "1000"
        self.send_response(status)
        if code:
            self.send_header("X-ClickHouse-Exception-Code", code)
        self.send_header("Content-Length", str(len(answer)))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = bytearray()
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Content-Encoding"] != "lz4":
            return bytes(body)
        plain = bytearray()
        while body:
            frame, used = lz4.frame.decompress(body, return_bytes_read=True)
            plain, body = plain + frame, body[used:]
        return bytes(plain)

    def _check(self, fields):
        if self.headers["Authorization"] != self.server.authorization:
            raise RuntimeError("Code: 516. Authentication failed. (AUTHENTICATION_FAILED)")
        if len(fields) > MOST_FIELDS:
            raise RuntimeError("HTML Form Exception: Too many form fields")
        if any(len(value.encode()) > LONGEST_FIELD for value in fields.values()):
            raise RuntimeError("HTML Form Exception: Field value too long")

    def _run(self, fields, body):
        parameters = {name[6:]: fields[name] for name in fields if name.startswith("param_")}
        settings = ", ".join(
            f"{name} = {_quoted(value)}"
            for name, value in fields.items()
            if name not in _NOT_SETTINGS and not name.startswith("param_")
        )
        statement = fields["query"].encode() + b"\n" + body if "query" in fields else body
        with self.server.connecting:
            session = chdb.connect(self.server.directory)
        try:
            if "database" in fields:
                session.query(f"USE `{fields['database']}`")
            if settings:
                session.query(f"SET {settings}")
            if insert := _INSERT.match(statement):
                with session.send_insert(insert[1].decode(), insert[2].decode()) as stream:
                    stream.append(statement[insert.end() :])
                    stream.finish()
                return b""
            sql, output = statement.decode(), "TabSeparated"
            if named := _FORMAT.search(sql):
                sql, output = sql[: named.start()], named[1]
            return session.query(sql, output, params=parameters).bytes()
        finally:
            with self.server.connecting:
                session.close()


class Front(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, directory, port, password):
        self.directory = directory
        self.authorization = "Basic " + base64.b64encode(f"app:{password}".encode()).decode()
        self.connecting = threading.Lock()
        self._engine = chdb.connect(directory)  # it runs for as long as one session is open
        super().__init__(("127.0.0.1", int(port)), Handler)


if __name__ == "__main__":
    front = Front(*sys.argv[1:])
    print("ready", flush=True)
    threading.Thread(target=front.serve_forever, daemon=True).start()
    sys.stdin.read()  # so that it ends with the tests, however they end
