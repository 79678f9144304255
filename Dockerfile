# Two targets: `serving`, for the API alone, and `whole`, the default, for everything else.
FROM python:3.11-slim AS uv
RUN pip install --no-cache-dir "uv>=0.14,<0.15"

FROM uv AS wheel
WORKDIR /source
COPY . .
RUN uv venv /opt/tagdrift && uv build --wheel \
    && uv pip install --no-deps --python /opt/tagdrift --prefix /wheel dist/*.whl

FROM uv AS locked
COPY pyproject.toml uv.lock /locked/
RUN cp "$(command -v uv)" /locked/

FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home tagdrift \
    && install -d -o tagdrift -g tagdrift /data /data/backups /data/models /data/prefect /data/workspace
ENV PATH=/opt/tagdrift/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /data
CMD ["tagdrift", "--help"]

# The packages are installed in place, so that a build does not keep their gigabytes twice, and in
# a layer of their own, so that a change to the code does not install them again.
FROM base AS serving
RUN --mount=type=bind,from=locked,source=/locked,target=/locked \
    UV_PROJECT_ENVIRONMENT=/opt/tagdrift /locked/uv --directory /locked --no-cache \
    sync --locked --only-group serving
COPY --from=wheel /wheel /opt/tagdrift
USER tagdrift

FROM base AS whole
# LightGBM needs the system's OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,from=locked,source=/locked,target=/locked \
    UV_PROJECT_ENVIRONMENT=/opt/tagdrift /locked/uv --directory /locked --no-cache \
    sync --locked --no-dev --no-install-project
COPY --from=wheel /wheel /opt/tagdrift
USER tagdrift
