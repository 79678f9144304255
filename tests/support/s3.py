"""As much of S3 as MLflow's client uses, on loopback, for one bucket and one key."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

from support.loopback import serving

KEY = "a-dummy-key"


class Bucket:
    def __init__(self):
        self.objects, self.is_read_only = {}, False

    def answer(self, method, path, headers, sent):
        url, objects = urlsplit(path), self.objects
        name = unquote(url.path).removeprefix("/bucket").lstrip("/")
        if f"Credential={KEY}/" not in headers.get("Authorization", ""):
            return 403, b"<Error><Code>InvalidAccessKeyId</Code></Error>"
        if method == "PUT":
            if self.is_read_only:
                return 403, b"<Error><Code>AccessDenied</Code></Error>"
            objects[name] = sent
            return 200, b""
        if method == "POST":
            for name in re.findall("<Key>(.*?)</Key>", sent.decode()):
                del objects[name]
            return 200, b"<DeleteResult/>"
        if name:
            return (200, objects[name]) if name in objects else (404, b"")
        return 200, self.listing(**dict(parse_qsl(url.query))).encode()

    def listing(self, prefix="", delimiter="\0", **_):
        entries = set()
        for name, content in self.objects.items():
            folder, is_inside, _ = name.removeprefix(prefix).partition(delimiter)
            if name.startswith(prefix):
                entries.add(
                    f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
                    if is_inside
                    else f"<Contents><Key>{name}</Key><Size>{len(content)}</Size></Contents>"
                )
        return f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>"


@contextmanager
def s3():
    """It has `objects`, and the `variables` under which a client looks nowhere else."""
    bucket = Bucket()
    with serving(bucket.answer) as url:
        bucket.variables = {
            "MLFLOW_S3_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": "a-dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "BOTO_CONFIG": "/dev/null",
        }
        yield bucket
