"""What the shop's services share: Flask, Prometheus metrics, calls to each other, and serving."""

import logging
import os
import signal
import threading
import time

import requests
from flask import Flask, g, request
from opentelemetry import trace
from prometheus_client import Counter, Histogram, generate_latest
from werkzeug.serving import make_server

# Stands for the code that differs in this build. No telemetry carries it.
PATCH = os.environ["SHOP_PATCH"]

_REQUESTS = Counter("http_requests", "Requests answered.", ["code"])
_SECONDS = Histogram("http_request_duration_seconds", "Time to answer.")
_REQUESTS.labels(500)  # `rate` misses a series' first increase


def new_app(name):
    logging.root.addHandler(logging.StreamHandler())
    logging.root.setLevel(logging.INFO)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = Flask(name)
    app.add_url_rule("/healthz", "healthz", lambda: str(os.getpid()))
    app.add_url_rule(
        "/metrics", "metrics", lambda: (generate_latest(), {"Content-Type": "text/plain"})
    )

    @app.before_request
    def begin():
        g.began, g.customer = time.monotonic(), request.headers.get("X-Customer", "")
        trace.get_current_span().set_attribute("customer.id", g.customer)

    @app.after_request
    def measure(response):
        if request.endpoint not in ("healthz", "metrics"):
            _REQUESTS.labels(response.status_code).inc()
            _SECONDS.observe(time.monotonic() - g.began)
        return response

    return app


def call(method, service, path, **options):
    url = f"http://{os.environ[f'{service.upper()}_ADDRESS']}{path}"
    reply = requests.request(method, url, headers={"X-Customer": g.customer}, timeout=8, **options)
    reply.raise_for_status()
    return reply.json()


def serve(app):
    """On an inherited socket, which the old and the new process share during a deploy."""
    server = make_server("127.0.0.1", 0, app, threaded=True, fd=int(os.environ["LISTEN_FD"]))
    server.socket.setblocking(False)
    server.daemon_threads = False  # so that requests under way are finished
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
    app.logger.warning("LEGACY_SESSIONS is deprecated; migrate before the next major release")
    app.logger.info("ready for requests")
    server.serve_forever()
