import socket
import subprocess

import httpx
from support.commands import TAGDRIFT
from support.invented_posts import text_about


def test_it_serves_a_read_only_workspace_logs_no_secret_and_stops(changing, environment):
    def state():
        return {path: path.stat().st_mtime_ns for path in changing.root.rglob("*")}

    before, folders = state(), [changing.root, *changing.root.glob("**/")]
    for folder in folders:
        folder.chmod(0o555)
    command = [*TAGDRIFT, "--workspace", changing.root, "serve", "--port", "0"]
    environment |= {"TAGDRIFT_API__TOKEN": "hush"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "http://" in line).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as api:
                signed, question = {"Authorization": "Bearer hush"}, {"texts": [text_about(2)]}
                assert api.get("/health?token=hush").status_code == 200
                assert api.post("/suggest", json=question).status_code == 401
                assert api.post("/suggest", json={"texts": "ba"}, headers=signed).status_code == 422
                assert "Topic2" in api.post("/suggest", json=question, headers=signed).text
                server.terminate()  # with the connection still open
                assert server.wait(30) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()
            for folder in folders:
                folder.chmod(0o755)
    assert state() == before


def test_another_address_needs_a_token(workspace, tagdrift_command, monkeypatch):
    monkeypatch.delattr(socket, "create_server")  # so that a fault here could open nothing
    for host in ("0.0.0.0", "::"):
        refused = tagdrift_command("-w", workspace.root, "serve", "--host", host)
        assert refused.status == 1
        assert "TAGDRIFT_API__TOKEN" in refused.err


def test_a_port_in_use_is_one_line(workspace, tagdrift_command, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setenv("TAGDRIFT_API__PORT", str(port))
        refused = tagdrift_command("-w", workspace.root, "serve")
    assert (refused.status, refused.err) == (
        1,
        f"Port {port} is in use. Choose another with --port.\n",
    )


def test_an_unusable_token_is_not_quoted(workspace, tagdrift_command, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_API__TOKEN", "hush hush")
    refused = tagdrift_command("-w", workspace.root, "serve")
    assert "api.token" in refused.err
    assert "hush" not in refused.err
