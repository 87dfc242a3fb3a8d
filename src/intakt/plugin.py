"""What plug-ins are written against. docs/reference/plugins.md and docs/reference/steps.md have examples."""

from intakt.adapters.base import Adapter, Records
from intakt.exact_json import to_json
from intakt.formats.base import Content, Format
from intakt.formats.text import decoded, lines_of
from intakt.schema.batch import Batch
from intakt.schema.comparison import Age, Comparison, DoubtError, Lookup, Verdict
from intakt.schema.frames import batch_from_frame
from intakt.schema.objects import batches_of
from intakt.schema.options import Options
from intakt.schema.reading import Reading
from intakt.schema.spec import Column, DatasetSpec, Partition
from intakt.secret_values import Secret
from intakt.sources.base import FeedContext, File, FileChangedError, Message, Move, Parcel, Reader, Source
from intakt.sources.tls import Tls
from intakt.sources.vendors.base import FormField, Page, Pull, Puller, Reply
from intakt.sync.animals import Animal, FarmRecords, Gap, Herd, Life, Listing, Series, Traced
from intakt.sync.base import Catalogue, Software
from intakt.transform.pipelines.base import Rows, Tables, Transform
from intakt.transform.steps.base import Input, Inputs, Output, Skips, Step
from intakt.yaml_text import read_yaml

__all__ = [
    "Adapter",
    "Age",
    "Animal",
    "Batch",
    "Catalogue",
    "Column",
    "Comparison",
    "Content",
    "DatasetSpec",
    "DoubtError",
    "FarmRecords",
    "FeedContext",
    "File",
    "FileChangedError",
    "FormField",
    "Format",
    "Gap",
    "Herd",
    "Input",
    "Inputs",
    "Life",
    "Listing",
    "Lookup",
    "Message",
    "Move",
    "Options",
    "Output",
    "Page",
    "Parcel",
    "Partition",
    "Pull",
    "Puller",
    "Reader",
    "Reading",
    "Records",
    "Reply",
    "Rows",
    "Secret",
    "Series",
    "Skips",
    "Software",
    "Source",
    "Step",
    "Tables",
    "Tls",
    "Traced",
    "Transform",
    "Verdict",
    "batch_from_frame",
    "batches_of",
    "decoded",
    "lines_of",
    "read_yaml",
    "to_json",
]
