"""The version of this release. The package's metadata comes from here, and is slower to read."""

VERSION = "0.2.0"
