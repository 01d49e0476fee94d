"""A throwaway MinIO server on loopback. It is conda-forge's, unless one is on PATH."""

import os
import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from headrace.warehouse.programs import install_package
from support.postgres import free_port
from support.project import wait_until

KEY, SECRET = "dummy-key", "dummy-secret-4Rk"


class Minio:
    """Puts its own settings into the environment before it makes a client, so that none looks anywhere else."""

    def __init__(self):
        program = shutil.which("minio") or (
            install_package("minio-server", "minio", "MinIO", "Check the network, or put minio on PATH.") / "minio"
        )
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-test-"))
        address = f"127.0.0.1:{free_port()}"
        self.settings = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        environment = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [program, "server", "--quiet", "--address", address, self.folder / "data"]
        self._process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in self.settings.items():
                patch.setenv(name, value)
            self.client = boto3.Session().client("s3", config=Config(retries={"total_max_attempts": 1}))
        try:
            wait_until(self._answers, 90)
        except BaseException:
            self.remove()
            raise

    def _answers(self):
        assert self._process.poll() is None, "MinIO has stopped"
        with suppress(BotoCoreError, ClientError):
            return self.client.list_buckets()

    def remove(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)


class Bucket:
    def __init__(self, minio):
        self.client, self.name = minio.client, f"b{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def put_all(self, objects):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.put, objects, objects.values()))

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)


@pytest.fixture(scope="session")
def minio():
    server = Minio()
    yield server
    server.remove()


@pytest.fixture
def bucket(minio, environment):
    os.environ.update(minio.settings)
    return Bucket(minio)
