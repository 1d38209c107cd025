"""uvicorn's fast parser collects a request's URL and headers without any limit."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HEADER_KIB = 256


class BoundedHttp(HttpToolsProtocol):
    _collected = 0  # bytes since the parser last handed something over

    def data_received(self, data: bytes) -> None:
        self._collected += len(data)
        super().data_received(data)
        if self._collected > _MOST_HEADER_KIB * 1024 and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over {_MOST_HEADER_KIB} KiB.")

    def on_headers_complete(self) -> None:
        self._collected = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._collected = 0
        super().on_body(body)
