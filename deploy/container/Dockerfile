# From the top of the checkout: docker build -f deploy/container/Dockerfile -t tablewatch .
FROM python:3.11-slim AS build
ARG EXTRAS=all
WORKDIR /src
COPY . .
RUN python -m pip install --no-cache-dir -c constraints.txt uv \
    && python -m venv --without-pip /opt/tablewatch \
    && uv pip install --python /opt/tablewatch/bin/python --compile-bytecode --link-mode copy \
        -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --no-log-init --uid 10001 --user-group --home-dir /var/lib/tablewatch tablewatch \
    && install -d -o tablewatch -g tablewatch /var/lib/tablewatch
COPY --from=build /opt/tablewatch /opt/tablewatch
ENV PATH=/opt/tablewatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    STATE_DIRECTORY=/var/lib/tablewatch \
    TABLEWATCH_CONFIG=/etc/tablewatch \
    TABLEWATCH_LISTEN=0.0.0.0:9877 \
    TABLEWATCH_LOG_FORMAT=json
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/tablewatch
# The only two places that are written to: the state, and what large queries spill.
VOLUME ["/var/lib/tablewatch", "/tmp"]
EXPOSE 9877
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9877/healthz')"]
ENTRYPOINT ["tablewatch"]
CMD ["run", "-c", "/etc/tablewatch"]
