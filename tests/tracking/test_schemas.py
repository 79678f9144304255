import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tagdrift.service.runtime import store_environment
from tagdrift.tracking.servers import opening_store, schema_file

MIGRATIONS = {
    "prefect": "import asyncio; from prefect.server.database import provide_database_interface;"
    "asyncio.run(provide_database_interface().create_db())",
    "mlflow": "import sqlalchemy; from mlflow.store.db.utils import _initialize_tables as up;"
    "up(sqlalchemy.create_engine('sqlite:///mlflow.db'))",
}


def dump(folder, library):
    with closing(sqlite3.connect(folder / f"{library}.db")) as database:
        return [f"{statement}\n" for statement in database.iterdump()]


def unordered(statements):
    """Alembic writes a table's constraints in any order."""
    return sorted(sorted(line.strip(", \t") for line in text.splitlines()) for text in statements)


@pytest.mark.parametrize("library", MIGRATIONS)
def test_a_new_store_is_what_the_migrations_make(library, workspace, tmp_path, environment):
    migrate = [sys.executable, "-c", MIGRATIONS[library]]
    subprocess.run(migrate, cwd=tmp_path, env=environment | store_environment(tmp_path), check=True)
    migrated = dump(tmp_path, library)
    (current := tmp_path / schema_file(library).name).write_text("".join(migrated))

    with opening_store(workspace, library) as folder:
        is_same = unordered(dump(folder, library)) == unordered(migrated)
    assert is_same, f"Put {current} in place of the old dump in {schema_file(library).parent}."
