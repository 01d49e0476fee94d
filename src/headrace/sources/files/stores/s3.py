"""Objects in a bucket, on AWS or a store that speaks S3."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from headrace.contracts.context import Context
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import Values
from headrace.errors import HeadraceError, TransientError
from headrace.sources.files.data_files import is_data
from headrace.sources.files.partitions import Partitions, is_partition
from headrace.sources.files.stores.base import Missed, Store
from headrace.sources.files.stores.downloads import Downloads
from headrace.sources.files.stores.local import is_pattern
from headrace.sources.files.table_formats import LOG_FOLDERS, require_no_table
from headrace.system.extras import import_extra

_WILDCARDS = {"**/": "(?:[^/]*/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}

_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_PLACE = "Check the path and, for a store other than AWS, AWS_ENDPOINT_URL."
_ADVICE = {
    "AuthorizationHeaderMalformed": "Set AWS_DEFAULT_REGION to the bucket's region.",
    "InvalidObjectState": "Restore it from the archive, or leave it out of the pattern.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "AccessDenied": f"{_KEYS} They need s3:ListBucket and s3:GetObject.",
}


class _Object(NamedTuple):
    key: str
    etag: str
    size: int


class S3Store(Store):
    """Credentials, region and endpoint come from wherever the AWS tools look for them."""

    fetches_at_once = 8

    def __init__(self, path: str, context: Context) -> None:
        self.location = path
        self._context = context
        self._bucket, _, key = path.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]+", self._bucket):
            raise HeadraceError(
                "An s3 URL starts with the name of a bucket, with no wildcard, host or password.",
                "Write it like s3://bucket/folder/*.csv, and set AWS_ENDPOINT_URL for a store other than AWS.",
            )
        self._pattern = key + "**" if not key or key.endswith("/") else key
        self._prefix = re.split(r"[*?]", self._pattern)[0]
        self._folder = self._prefix[: self._prefix.rfind("/") + 1]
        rest = self._pattern[len(self._prefix) :]
        self._is_deep = "/" in rest or "**" in rest
        self._url = f"s3://{self._bucket}/"
        self._partitions = Partitions([self._url + self._folder])
        self._logs: defaultdict[str, list[str]] = defaultdict(list)
        """The names in each folder of the listing that may be a table's log."""
        self._missed: Missed | None = None
        self._downloads = Downloads(context)
        self._fetched: dict[str, Path] = {}
        self._outage: TransientError | None = None
        boto3, config = import_extra("boto3", "s3"), import_extra("botocore.config", "s3")
        timeouts = config.Config(connect_timeout=10, retries={"mode": "standard"})
        with self._explained(f"Cannot open {path}: "):
            self._client = boto3.Session().client("s3", config=timeouts)

    def stamp(self) -> str:
        return digest(self._listed) if all(self.hints({}).values()) else ""

    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        return {name: found.etag and f"{found.etag}:{found.size}" for name, found in self._listed.items()}

    def fetch(self, name: str) -> Path:
        if name not in self._fetched:
            if self._outage:  # otherwise every object would wait out its own retries
                raise self._outage
            found, path = self._listed[name], self._downloads.path(name)
            as_listed = {"IfMatch": found.etag} if found.etag else {}
            with self._explained(""):
                answer = self._client.get_object(Bucket=self._bucket, Key=found.key, **as_listed)
                with closing(answer["Body"]) as body, path.open("wb") as file:
                    shutil.copyfileobj(body, file, 1 << 20)
            self._fetched[name] = path
        return self._fetched[name]

    def values(self, name: str) -> Values:
        return self._partitions.values(name)

    def missed(self) -> Missed | None:
        return None if self._listed else self._missed

    def require_plain_files(self) -> None:
        if is_pattern(self._pattern):
            require_no_table((self._url + found.key for found in self._listed.values()), self._names_in)

    def has_unlisted(self, name: str) -> bool:
        key = name.removeprefix(self._url)
        if key == name or _matcher(self._pattern).fullmatch(key):
            return False
        with suppress(HeadraceError), self._explained(""):
            return bool(self._client.head_object(Bucket=self._bucket, Key=key))
        return False

    def close(self) -> None:
        self._downloads.remove()
        self._client.close()

    @cached_property
    def _listed(self) -> dict[str, _Object]:
        with self._explained(f"Cannot read {self.location}: "):
            objects = list(self._matches()) if is_pattern(self._pattern) else [self._single()]
        # A part's hint has one line for each name, so a name cannot hold a newline.
        return {(self._url + found.key).replace("\n", "␊"): found for found in objects}

    def _single(self) -> _Object:
        """Look up one object with HEAD, which needs no permission to list the bucket."""
        answer = self._client.head_object(Bucket=self._bucket, Key=self._pattern)
        return _Object(self._pattern, answer.get("ETag", ""), answer["ContentLength"])

    def _matches(self) -> Iterator[_Object]:
        matches, pattern = _matcher(self._pattern), self._pattern[len(self._folder) :]
        one_level = {} if self._is_deep else {"Delimiter": "/"}
        count, folders = 0, []
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix, **one_level):
            folders += [entry["Prefix"][len(self._folder) : -1] for entry in page.get("CommonPrefixes", ())]
            for entry in page.get("Contents", ()):
                key = entry["Key"]
                if (folder := key[: key.rfind("/") + 1]).endswith(LOG_FOLDERS):
                    self._logs[folder].append(key[len(folder) :])
                if matches.fullmatch(key) and is_data(key[len(self._folder) :], pattern):
                    count += 1
                    yield _Object(key, entry.get("ETag", ""), entry["Size"])
            self._context.progress.show(f"listing, {count:,} objects")
        deeper = f"{self._url}{self._folder}**/{pattern}"
        if any(map(is_partition, folders)):
            self._missed = Missed(self.location, deeper)
        elif folders and not count:
            self._context.note(f"No object matches {self.location}. To look in its folders too, write {deeper}.")

    def _names_in(self, url: str) -> list[str]:
        """The first names in a table's log. Only a folder that the listing did not cover costs a request."""
        folder = url.removeprefix(self._url)
        if folder == url:  # it is above the bucket
            return []
        if self._is_deep and folder.startswith(self._prefix):
            return self._logs.get(folder, [])
        try:
            with self._explained(f"Cannot read {url}: "):
                page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=folder, Delimiter="/")
        except TransientError:
            raise
        except HeadraceError:  # the permission to list may cover only the named folder
            return []
        return [entry["Key"][len(folder) :] for entry in page.get("Contents", ())]

    @contextmanager
    def _explained(self, start: str) -> Iterator[None]:
        from botocore import exceptions as faults

        try:
            yield
        except faults.ClientError as error:
            raise _refusal(start, error.response) from None
        except (faults.NoCredentialsError, faults.PartialCredentialsError, faults.ProfileNotFound) as error:
            raise HeadraceError(f"{start}{error}.", _KEYS) from None
        except faults.SSLError as error:
            raise HeadraceError(f"{start}{error}.", "Check AWS_ENDPOINT_URL, and AWS_CA_BUNDLE.") from None
        except (faults.ConnectionError, faults.HTTPClientError, faults.IncompleteReadError) as error:
            fault = TransientError(f"{start}{error}".rstrip(".") + ".", "Check the network, and AWS_ENDPOINT_URL.")
            if isinstance(error, faults.ConnectionError):
                self._outage = fault
            raise fault from None
        except (faults.BotoCoreError, ValueError) as error:  # a malformed endpoint is a ValueError
            raise HeadraceError(f"{start}{error}".rstrip(".") + ".", "Check the AWS_ settings.") from None


def _matcher(pattern: str) -> re.Pattern[str]:
    """The glob as a regex. As for local files, `*` stays within a folder, `**` does not, and the suffix
    ignores case.
    """
    stem, dot, suffix = pattern.rpartition(".")
    if not dot or not suffix.isalnum():
        stem, dot, suffix = pattern, "", ""
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", stem + dot)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces) + f"(?i:{suffix})", re.S)


def _refusal(start: str, answer: dict[str, Any]) -> HeadraceError:
    code, message = answer.get("Error", {}).get("Code", ""), answer.get("Error", {}).get("Message") or "no reason"
    status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if status == 412 or code == "NoSuchKey":
        return TransientError(f"{start}it changed after it was listed.", "The next run will look at it again.")
    problem = f"{start}{message.rstrip('.')} ({code})."
    if status >= 500 or status == 429 or code == "RequestTimeout":
        return TransientError(problem, "The next run will try again.")
    if code == "404":
        return HeadraceError(problem, f"{_PLACE} The path of a folder ends in /.")
    return HeadraceError(problem, _ADVICE.get(code) or (_KEYS if status == 403 or "Token" in code else _PLACE))
