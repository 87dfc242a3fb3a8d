from support.herd import herd, herd_package  # noqa: F401
