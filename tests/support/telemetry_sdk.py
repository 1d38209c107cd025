"""One service's three signals, through the real OpenTelemetry SDK."""

from importlib import import_module

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

_EXPORTERS = {
    "logs": ("log_exporter", "OTLPLogExporter"),
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_ONLY_WHEN_FLUSHED = 3_600_000


def exporter(server, transport, signal, **options):
    module, name = _EXPORTERS[signal]
    kind = getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)
    if transport == "http":
        return kind(endpoint=f"{server.url}/v1/{signal}", timeout=30, **options)
    direct = (("grpc.enable_http_proxy", 0),)
    return kind(server.grpc_address, insecure=True, channel_options=direct, timeout=30, **options)


class Telemetry:
    """It exports only in `flush` and `close`, which block, so call those in a thread."""

    def __init__(self, server, transport, resource, *, views=(), **options):
        logs, traces, metrics = (exporter(server, transport, s, **options) for s in _EXPORTERS)
        shared = {"resource": Resource.create(resource), "shutdown_on_exit": False}
        reader = PeriodicExportingMetricReader(metrics, _ONLY_WHEN_FLUSHED)
        self._providers = (
            logging := LoggerProvider(**shared),
            tracing := TracerProvider(**shared),
            metering := MeterProvider([reader], views=views, **shared),
        )
        logging.add_log_record_processor(
            BatchLogRecordProcessor(logs, schedule_delay_millis=_ONLY_WHEN_FLUSHED)
        )
        tracing.add_span_processor(
            BatchSpanProcessor(traces, schedule_delay_millis=_ONLY_WHEN_FLUSHED)
        )
        self.logger = logging.get_logger("shop")
        self.tracer = tracing.get_tracer("shop")
        self.meter = metering.get_meter("shop")

    def flush(self):
        for provider in self._providers:
            provider.force_flush(30_000)

    def close(self):
        for provider in self._providers:
            provider.shutdown()
