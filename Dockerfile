# tagdrift with all that it needs: the Prefect server, the runner, the API and the collector.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir "uv>=0.14,<0.15"
ENV UV_PROJECT_ENVIRONMENT=/opt/tagdrift UV_LINK_MODE=copy UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY . .
RUN uv build --wheel && uv pip install --no-deps --python /opt/tagdrift --prefix /wheel dist/*.whl

FROM python:3.11-slim
# LightGBM needs the system's OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home tagdrift \
    && install -d -o tagdrift -g tagdrift /data /data/backups /data/models /data/prefect /data/workspace
# In two layers, so that a change to the code does not copy the gigabytes of the first again.
COPY --from=build /opt/tagdrift /opt/tagdrift
COPY --from=build /wheel /opt/tagdrift
ENV PATH=/opt/tagdrift/bin:$PATH PYTHONUNBUFFERED=1
USER tagdrift
WORKDIR /data
CMD ["tagdrift", "--help"]
