#!/bin/sh
# Writes the stack's secrets to .env in this folder, unless there is one.
set -euC
umask 077
for name in POSTGRES_PASSWORD DATABASE_PASSWORD MINIO_PASSWORD INTAKT_CREDENTIAL_KEY INTAKT_MASK_KEY; do
  echo "$name=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
done > "$(dirname "$0")/.env"
