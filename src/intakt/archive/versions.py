"""Deletes the old versions that a bucket keeps of its objects. obstore cannot list them, so Amazon's SDK does."""

from collections.abc import Iterable

from intakt.errors import UnavailableError

WAIT_SECONDS = 30
IN_GOOGLE_CLOUD = (
    "Google Cloud Storage keeps replaced objects under soft delete or versioning, and Intakt cannot delete those. "
    "Let the bucket's rules expire them"
)


def delete_old_versions(bucket: str, prefixes: Iterable[str]) -> str | None:
    """Return why that could not be done."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        client = boto3.Session().client("s3", config=Config(connect_timeout=WAIT_SECONDS, read_timeout=WAIT_SECONDS))
        for prefix in prefixes:
            for page in client.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix):
                for version in page.get("Versions", []):
                    if not version["IsLatest"]:
                        client.delete_object(Bucket=bucket, Key=version["Key"], VersionId=version["VersionId"])
    except ClientError as error:
        return (
            f"s3://{bucket} may keep old versions of the changed files, and refused to delete them "
            f"({error.response['Error']['Code']}). Allow ListBucketVersions and DeleteObjectVersion"
        )
    except BotoCoreError as error:
        raise UnavailableError(f"cannot reach s3://{bucket} ({type(error).__name__}). Try again.") from None
    return None
