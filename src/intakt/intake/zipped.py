"""The files inside a zip archive, which may be nothing but known files packed away."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace

from intakt.archive.archive import Archive, chunks_of
from intakt.intake.incoming import Offer
from intakt.schema.partition_folders import partition_values

MOST_MEMBERS = 400


def members_of(archive: Archive, offer: Offer, may_be_known: Callable[[Offer], bool]) -> list[Offer]:
    """Each as if it lay beside the archive. There are none unless all may be known, to judge by name and size."""
    folder = offer.name[: offer.name.rfind("/") + 1]
    with tempfile.TemporaryFile() as copy, archive.open(offer.sha256) as stream:
        shutil.copyfileobj(stream, copy)
        try:
            with zipfile.ZipFile(copy) as packed:
                infos = [info for info in packed.infolist() if not info.is_dir() and "__MACOSX/" not in info.filename]
                members = [
                    replace(offer, name=folder + _in_partitions(info.filename), size=info.file_size, origin="member")
                    for info in infos
                ]
                if len(members) > MOST_MEMBERS or not all(map(may_be_known, members)):
                    return []
                return [
                    replace(member, sha256=_hash(packed, info)) for member, info in zip(members, infos, strict=True)
                ]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            return []  # its job says what is wrong


def _hash(packed: zipfile.ZipFile, info: zipfile.ZipInfo) -> str:
    digest = hashlib.sha256()
    with packed.open(info) as member:
        for chunk in chunks_of(member):
            digest.update(chunk)
    return digest.hexdigest()


def _in_partitions(path: str) -> str:
    """Without its other folders."""
    *folders, name = path.split("/")
    return "/".join([*(folder for folder in folders if partition_values(f"{folder}/")), name])
