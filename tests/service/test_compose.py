"""docker-compose.yml without Docker: each service's own command, against a real PostgreSQL.

The commands run as local processes, or in their images when `.ci/images` starts these tests.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
from support.containers import InImages, OnThisMachine
from support.invented_posts import invent_posts, text_about, write_posts
from support.loopback import serving
from support.running import Uis, eventually, free_ports

PROJECT = Path(__file__).parents[2]


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    places = os.pathsep.join([os.environ["PATH"], *map(str, debian)])
    return shutil.which(name, path=places) or pytest.skip(f"needs {name}")


def resolve(folder):
    """`config` talks to no engine. Should it ever try, it finds none."""
    command = [program("docker-compose"), "--profile", "collect", "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "DOCKER_HOST": f"unix://{folder}/no-engine"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def make_credentials(folder):
    program("openssl")
    command = re.search(r"```sh\n(.*)\n```", (PROJECT / "docs/guides/compose.md").read_text())[1]
    return subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True)


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(PROJECT / "docker-compose.yml", tmp_path)
    return tmp_path


@pytest.fixture
def compose(checkout):
    make_credentials(checkout).check_returncode()
    resolved = resolve(checkout)
    assert resolved.returncode == 0, resolved.stderr
    return json.loads(resolved.stdout)


def test_nothing_starts_without_credentials_and_they_are_made_only_once(checkout):
    assert "make .env as docs/guides/compose.md shows" in resolve(checkout).stderr
    make_credentials(checkout).check_returncode()
    made = (checkout / ".env").read_text()
    assert len(set(re.findall(r"=([0-9a-f]{48})\n", made))) == 3
    assert (checkout / ".env").stat().st_mode & 0o077 == 0
    assert make_credentials(checkout).returncode != 0
    assert (checkout / ".env").read_text() == made


def test_ports_are_on_loopback_and_nobody_is_root(compose):
    services = compose["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", [])] == [
        "127.0.0.1"
    ] * 3
    for service in services:
        if build := service.get("build"):
            dockerfile = (PROJECT / build["dockerfile"]).read_text()
            stages = re.split(r"^FROM ", dockerfile, flags=re.MULTILINE)
            heading = rf"\S+ AS {build['target']}\n" if "target" in build else ""
            *_, stage = (stage for stage in stages if re.match(heading, stage))
            (user,) = re.findall(r"^USER (\w+)$", stage, re.MULTILINE)
        else:
            user = service["user"]
        assert user != "root"


@contextmanager
def process(args, **options):
    started = subprocess.Popen(args, **options)
    try:
        yield started
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*psutil.Process(started.pid).children(recursive=True), started]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        started.wait()


@contextmanager
def postgres(compose, port):
    """Does what the image's entry point does with the service's variables and scripts."""
    variables = compose["services"]["postgres"]["environment"]
    user, password, database = (variables[f"POSTGRES_{x}"] for x in ("USER", "PASSWORD", "DB"))
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "user": "nobody" if os.geteuid() == 0 else None}
        if options["user"]:
            shutil.chown(folder, options["user"])
        Path(folder, "password").write_text(password)
        create = [program("initdb"), "-N", "-D", "data", "-U", user, "--pwfile", "password"]
        subprocess.run([*create, "-A", "scram-sha-256", "-E", "UTF8"], check=True, **options)
        start = [program("postgres"), "-F", "-D", "data", "-h", "127.0.0.1", "-p", str(port)]
        with process([*start, "-k", folder], **options) as server:
            ready = [program("pg_isready"), "-h", "127.0.0.1", "-p", str(port)]
            eventually(lambda: subprocess.run(ready).returncode == 0)
            address = f"postgresql://{user}:{password}@127.0.0.1:{port}"
            with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {database}")
                connection.execute(compose["configs"]["databases"]["content"])
            try:
                yield address
            finally:
                server.terminate()
                server.wait(60)


@pytest.fixture
def proxy():
    """It refuses all. Gives the variables that Docker would pass in, and what it was asked."""
    asked = set()
    with serving(lambda _, target, *__: asked.add(target) or (502, b"")) as url:
        yield dict.fromkeys(["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"], url), asked


def test_the_runner_reaches_the_other_services_without_the_proxy(compose):
    variables = compose["services"]["runner"]["environment"]
    hosts = set(re.findall(r"http://([a-z]+):", str(variables)))
    assert hosts == set(variables["no_proxy"].split(",")) == {"prefect", "mlflow"}


@pytest.mark.parametrize("kind", [InImages if "HAS_IMAGES" in os.environ else OnThisMachine])
def test_each_service_runs_against_postgresql(kind, compose, tmp_path, environment, model, proxy):
    jetstream = f"127.0.0.1:{free_ports(1)[0]}"
    settings = proxy[0] | {"no_proxy": "", "NO_PROXY": "", "HF_HUB_OFFLINE": "1"}
    settings["TAGDRIFT_PLATFORMS__COLLECT__URL"] = f"ws://{jetstream}/subscribe"
    environment["PATH"] += f"{os.pathsep}{Path(program('pg_isready')).parent}"
    host = kind(compose, tmp_path, environment, settings, model)
    services, ports, running = host.compose["services"], host.ports, {}

    def is_healthy(name):
        assert all(process.poll() is None for process in running.values())
        form, *check = services[name]["healthcheck"]["test"]
        check = ["sh", "-c", *check] if form == "CMD-SHELL" else check
        return subprocess.run(**host.call(name, check), capture_output=True).returncode == 0

    with postgres(host.compose, ports["postgres"]) as database, ExitStack() as stack:
        assert not is_healthy("api")
        for name in ("prefect", "mlflow", "runner", "api", "collector"):
            for needed, how in services[name]["depends_on"].items():
                if how["condition"] == "service_healthy":
                    eventually(lambda needed=needed: is_healthy(needed), host.pause)
            running[name] = stack.enter_context(
                process(**host.call(name, services[name]["command"]))
            )
        assert services.keys() == {"postgres", *running}
        eventually(lambda: is_healthy("mlflow") and is_healthy("api") and proxy[1], host.pause)

        prefect, mlflow, api = (
            f"http://127.0.0.1:{ports[x]}" for x in ("prefect", "mlflow", "api")
        )
        password = services["prefect"]["environment"]["TAGDRIFT_UP__PASSWORD"]
        uis = Uis(prefect, mlflow, ("tagdrift", password))
        write_posts(host.inbox / "posts.csv", invent_posts("2021-W01..2021-W02"))
        assert uis.ended(uis.trigger("weekly"))["state_name"] == "Completed"

        assert len(uis.mlflow_runs("tagdrift-weeks")) == 2
        assert list(tmp_path.glob("data/artifacts/**/recall-by-method.svg"))
        for name, table in (("prefect", "flow_run"), ("mlflow", "runs")):
            with psycopg.connect(f"{database}/{name}") as connection:
                assert connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] >= 3

        token = services["api"]["environment"]["TAGDRIFT_API__TOKEN"]

        def suggest(**headers):
            body = {"texts": [text_about(3)], "top": 1}
            return httpx.post(f"{api}/suggest", json=body, headers=headers, timeout=60)

        eventually(lambda: "Topic3" in suggest(authorization=f"Bearer {token}").text)
        assert suggest().status_code == 401
        assert httpx.get(f"{prefect}/api/admin/version").status_code == 401
        assert httpx.get(mlflow).status_code == 401

        assert not any(volume.get("read_only") for volume in services["api"]["volumes"])
        with httpx.Client(base_url=api, headers={"Authorization": f"Bearer {token}"}) as client:
            queued = client.post("/erasures", json={"authors": ["writer3"]}, timeout=60)
            eventually(lambda: client.get(queued.headers["Location"]).json()["outcome"] == "erased")

        assert proxy[1] == {jetstream}
        assert {path.stat().st_uid for path in tmp_path.glob("data/*/*/*.json")} == {host.user}
