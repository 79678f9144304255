# The tracking server: MLflow at its locked version, behind tagdrift's guard, and without torch.
# Build it from the project's root: docker build --file mlflow/Dockerfile .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir "uv>=0.14,<0.15"
ENV UV_PROJECT_ENVIRONMENT=/opt/mlflow UV_LINK_MODE=copy UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --only-group mlflow-server
COPY . .
RUN uv build --wheel && uv pip install --no-deps --python /opt/mlflow dist/*.whl

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home mlflow \
    && install -d -o mlflow -g mlflow /data /data/artifacts
COPY --from=build /opt/mlflow /opt/mlflow
ENV PATH=/opt/mlflow/bin:$PATH PYTHONUNBUFFERED=1
USER mlflow
WORKDIR /data
CMD ["python", "-m", "tagdrift.service.hosting", "mlflow", "--host", "0.0.0.0", "--port", "5000"]
