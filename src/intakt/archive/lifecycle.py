"""The bucket rules that make old raw files cheaper to keep. obstore cannot set them, so the vendors' SDKs do."""

from typing import Any

from intakt.archive.archive import RAW
from intakt.archive.location import Bucket
from intakt.errors import IntaktError, UnavailableError, missing_extra

COLD_AFTER_DAYS = 30  # most re-parses have happened by then
UNFINISHED_DAYS = 7
WAIT_SECONDS = 10

Rule = dict[str, Any]


def configuration(bucket: Bucket) -> dict[str, list[Rule]]:
    """In the form that the vendor's command line takes."""
    return {"Rules": _s3_rules(bucket)} if bucket.scheme == "s3" else {"rule": _gcs_rules(bucket)}


def apply(bucket: Bucket) -> None:
    """Add the rules to the bucket's own. Doing it again changes nothing."""
    try:
        (_apply_to_s3 if bucket.scheme == "s3" else _apply_to_gcs)(bucket)
    except ImportError:
        raise missing_extra("applying the rule", "lifecycle") from None


def _raw_prefix(bucket: Bucket) -> str:
    return f"{bucket.prefix}/{RAW}/".removeprefix("/")


def _s3_rules(bucket: Bucket) -> list[Rule]:
    return [
        {
            "ID": f"intakt {_raw_prefix(bucket)}",
            "Status": "Enabled",
            "Filter": {"Prefix": _raw_prefix(bucket)},
            "Transitions": [{"Days": COLD_AFTER_DAYS, "StorageClass": "GLACIER_IR"}],
            "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": UNFINISHED_DAYS},
        }
    ]


def _gcs_rules(bucket: Bucket) -> list[Rule]:
    raw = {"matchesPrefix": [_raw_prefix(bucket)]}
    return [
        {
            "action": {"type": "SetStorageClass", "storageClass": "ARCHIVE"},
            "condition": {"age": COLD_AFTER_DAYS, **raw, "matchesSuffix": [".zst", ".tail"]},
        },
        {"action": {"type": "AbortIncompleteMultipartUpload"}, "condition": {"age": UNFINISHED_DAYS, **raw}},
    ]


def _apply_to_s3(bucket: Bucket) -> None:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        patience = Config(connect_timeout=WAIT_SECONDS, read_timeout=WAIT_SECONDS, retries={"max_attempts": 1})
        client = boto3.Session().client("s3", config=patience)
        try:
            present = client.get_bucket_lifecycle_configuration(Bucket=bucket.name)
        except ClientError as error:
            if error.response["Error"]["Code"] != "NoSuchLifecycleConfiguration":
                raise
            present = {}
        rules = {rule.get("ID", index): rule for index, rule in enumerate(present.get("Rules", []))}
        rules |= {rule["ID"]: rule for rule in _s3_rules(bucket)}
        # This setting governs the other rules too, and would fall back to its default if left out.
        kept = {name: value for name, value in present.items() if name == "TransitionDefaultMinimumObjectSize"}
        wanted = {"Rules": list(rules.values())}
        client.put_bucket_lifecycle_configuration(Bucket=bucket.name, LifecycleConfiguration=wanted, **kept)
    except ClientError as error:
        raise _refused(bucket, error.response["Error"]["Code"]) from None
    except BotoCoreError as error:
        raise _unreachable(bucket, error) from None


def _apply_to_gcs(bucket: Bucket) -> None:
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.storage import Client

    try:
        remote = Client(project=None).bucket(bucket.name)
        remote.reload(timeout=WAIT_SECONDS, retry=None)
        # The SDK's own list fails on a kind of rule that it does not know.
        present = remote._properties.get("lifecycle", {}).get("rule", [])
        if missing := [rule for rule in _gcs_rules(bucket) if rule not in present]:
            remote.lifecycle_rules = present + missing
            remote.patch(if_metageneration_match=remote.metageneration, timeout=WAIT_SECONDS, retry=None)
    except GoogleAPICallError as error:
        raise _refused(bucket, type(error).__name__) from None
    except (GoogleAuthError, OSError) as error:
        raise _unreachable(bucket, error) from None


def _refused(bucket: Bucket, code: str) -> IntaktError:
    return IntaktError(
        f"{bucket} refused the rule ({code}), and its rules are unchanged. Check the right to manage the bucket; "
        "a store that is only S3-compatible may have no archive class."
    )


def _unreachable(bucket: Bucket, error: Exception) -> IntaktError:
    return UnavailableError(
        f"cannot reach {bucket} ({type(error).__name__}). Check its endpoint and credentials, then try again."
    )
