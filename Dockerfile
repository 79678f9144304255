# Two targets: `serving`, for the API alone, and `whole`, the default, for everything else.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir "uv>=0.14,<0.15"
ENV UV_PROJECT_ENVIRONMENT=/opt/tagdrift UV_LINK_MODE=copy UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./

FROM build AS serving-packages
RUN uv sync --locked --only-group serving

FROM build AS whole-packages
RUN uv sync --locked --no-dev --no-install-project

FROM build AS wheel
COPY . .
RUN uv venv /opt/tagdrift && uv build --wheel \
    && uv pip install --no-deps --python /opt/tagdrift --prefix /wheel dist/*.whl

FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home tagdrift \
    && install -d -o tagdrift -g tagdrift /data /data/backups /data/models /data/prefect /data/workspace
ENV PATH=/opt/tagdrift/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /data
CMD ["tagdrift", "--help"]

# Each in two layers, so that a change to the code does not copy the packages again.
FROM base AS serving
COPY --from=serving-packages /opt/tagdrift /opt/tagdrift
COPY --from=wheel /wheel /opt/tagdrift
USER tagdrift

FROM base AS whole
# LightGBM needs the system's OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY --from=whole-packages /opt/tagdrift /opt/tagdrift
COPY --from=wheel /wheel /opt/tagdrift
USER tagdrift
