"""Every page."""

from intakt.server.console import (
    animals,
    datasets,
    entries,
    farms,
    forgetting,
    history,
    mending,
    overview,
    pipelines,
    records,
    skips,
    tracing,
    uploads,
    work,
)

_OF_FARMS = (farms, animals, entries, uploads)
_SUBJECTS = (overview, *_OF_FARMS, work, mending, skips, datasets, records, history, forgetting, tracing, pipelines)
PAGES = tuple(each.router for each in _SUBJECTS)
