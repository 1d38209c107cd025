FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY src src
RUN python -m venv /opt/wakeline \
    && /opt/wakeline/bin/pip install --no-cache-dir -c constraints.txt '.[grpc,cluster]'

FROM python:3.11-slim
COPY --from=build /opt/wakeline /opt/wakeline
RUN useradd --uid 10001 --home-dir /data --no-create-home wakeline \
    && install -d -o wakeline -g wakeline -m 0700 /data
ENV PATH=/opt/wakeline/bin:$PATH WAKELINE_HOME=/data WAKELINE_HOST=0.0.0.0 WAKELINE_PORT=8787
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['WAKELINE_PORT']), timeout=10); c.request('GET', '/health/live'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["wakeline"]
CMD ["up", "--auth"]
