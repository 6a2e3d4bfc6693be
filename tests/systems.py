"""The system's Postgres and Chromium. Where one is absent tests skip, or fail in CI."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest


def need(found, advice):
    if not found:
        (pytest.fail if os.environ.get("PARSEWATCH_NO_SKIPS") else pytest.skip)(advice)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    return need(found, "needs Chromium on PATH: apt-get install chromium")


class Postgres:
    """A throwaway server on loopback."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        need(initdb, "needs Postgres: apt-get install postgresql, or brew install postgresql")
        self.bin = Path(initdb).resolve().parent
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.folder = Path(tempfile.mkdtemp(prefix="parsewatch-postgres-"))
        self.port = free_port()
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-w", "-o", options, "-l", self.folder / "log", "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding="UTF8"):
        name = f"test_{uuid.uuid4().hex}"
        run_sql(self.url(), f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return self.url(name)

    def client(self, program, *arguments):
        subprocess.run([self.bin / program, *arguments], check=True, capture_output=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)


def run_sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def new_viewer(db):
    """The database's address for a new role, which may only read the tables that are there now."""
    role = f"viewer_{uuid.uuid4().hex}"
    run_sql(db, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    return db.replace("postgres@", f"{role}@")
