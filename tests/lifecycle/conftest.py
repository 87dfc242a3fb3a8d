from support.minio import minio  # noqa: F401
