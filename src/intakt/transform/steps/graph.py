"""The installed steps, checked, and in an order in which each comes after those whose outputs it reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from intakt import registry
from intakt.errors import IntaktError, SchemaError, UnexpectedError, UsageError
from intakt.ledger import derived
from intakt.ledger.derived import SKIPS_SUFFIX
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.names import dataset_name
from intakt.schema.spec import FEED, Column, DatasetSpec, checked
from intakt.schema.types import precision_and_scale
from intakt.transform.steps.base import Step

SKIP_COLUMNS = ("reason", "text")


@dataclass(frozen=True)
class Installed:
    name: str
    step: Step
    outputs: dict[str, DatasetSpec]

    @property
    def main(self) -> str:
        return next(iter(self.outputs))

    @property
    def skips(self) -> str:
        """The dataset that lists its skips. It is made with the first of them."""
        return self.main + SKIPS_SUFFIX

    @property
    def reads(self) -> set[str]:
        return {each.dataset for each in self.step.inputs.values()}

    @property
    def writes(self) -> list[str]:
        return [*self.outputs, self.skips]

    @cached_property
    def scope_types(self) -> dict[str, str]:
        return {name: self.types(self.main)[name] for name in self.step.scope}

    def types(self, dataset: str) -> dict[str, str]:
        return {name: column.type or "" for name, column in self._spec(dataset).columns.items()}

    def shape(self, name: str, stored: Dataset | None, *, shared: bool) -> Dataset:
        """A new version may add columns. Those that it gives up stay, as NULL."""
        spec, types = effective_spec(name, stored, self._spec(name), shared), self.types(name)
        known = stored.types if stored else {}
        if retyped := [column for column in known if types.get(column, known[column]) != known[column]]:
            raise SchemaError(
                f"it gives {name}.{retyped[0]} another type. Drop the dataset with `intakt schema {name} --drop`, "
                "and it is computed anew."
            )
        return Dataset(name=name, spec=spec, columns=tuple(StoredColumn(*each) for each in (known | types).items()))

    def _spec(self, dataset: str) -> DatasetSpec:
        if dataset != self.skips:
            return self.outputs[dataset]
        types = self.scope_types | dict.fromkeys(SKIP_COLUMNS, "text")
        columns = {name: Column(type=type_) for name, type_ in types.items()}
        return DatasetSpec(key=tuple(types), columns=columns, shared=self.outputs[self.main].shared)


def steps_near(datasets: Iterable[str]) -> tuple[list[Installed], list[str]]:
    """The steps that may follow from these datasets, in order, and what is wrong with those that cannot be used."""
    near, found, faults = set(datasets), dict[str, Installed](), dict[str, str]()
    while names := [name for name in derived.possible_steps(near) if name not in found and name not in faults]:
        for name in names:
            try:
                found[name] = installed(name)
                near.update(found[name].outputs)
            except Exception as error:
                faults[name] = blamed(name, error)
    return _in_order(found), list(faults.values())


def blamed(step: str, error: BaseException) -> str:
    return f"the step {step} failed: {error if isinstance(error, IntaktError) else UnexpectedError(error)}"


@cache
def installed(name: str) -> Installed:
    return checked_step(name, registry.create("step", name))


def checked_step(name: str, step: Step) -> Installed:
    found = Installed(name, step, {each: _checked_output(step, each, spec) for each, spec in step.outputs.items()})
    if not found.outputs:
        raise UsageError("it has no outputs. Give it one.")
    if reserved := {"scope", "changed"}.intersection(step.inputs):
        raise UsageError(f"an input is called {min(reserved)}, as one of Intakt's own relations is. Rename it.")
    if found.reads.intersection(found.writes):
        raise UsageError("it reads its own output. Make that two steps.")
    for dataset in (*found.reads, *found.writes):
        if dataset_name(dataset) != dataset:
            raise UsageError(f"it names the dataset {dataset}. Write that as {dataset_name(dataset)}.")
        if derived.schema_of(name) not in ("", derived.schema_of(dataset)):
            raise UsageError(f"{dataset} lies outside the schema in its name. Register it under a name with no dot.")
    return found


def _checked_output(step: Step, name: str, declared: DatasetSpec) -> DatasetSpec:
    spec = checked(name, declared)
    if not spec.key or FEED in spec.key or not {*spec.key, *step.scope} <= spec.columns.keys():
        raise UsageError(f"its output {name} needs a key, and among its columns those of the key and the scope.")
    for column, declaration in spec.columns.items():
        if not declaration.type or precision_and_scale(declaration.type):
            raise UsageError(f"{name}.{column} needs a type, and one that never rounds: numeric, not numeric(P,S).")
    return replace(spec, mode="upsert")


def _in_order(steps: dict[str, Installed]) -> list[Installed]:
    writers: dict[str, str] = {}
    for name, step in steps.items():
        for dataset in step.writes:
            if writers.setdefault(dataset, name) != name:
                raise UsageError(f"the steps {writers[dataset]} and {name} both write {dataset}. Uninstall one.")
    needs = {name: sorted(writers[each] for each in step.reads if each in writers) for name, step in steps.items()}
    try:
        return [steps[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise UsageError(f"the steps {' -> '.join(error.args[1])} read each other's outputs. Mend one.") from None
