# These become comments in PostgreSQL. "" describes the dataset itself, and `columns` holds what datasets share.

columns:
  _tenant: The farm.
  _write_id: The write that made this version of the record.
  _delivery: The delivery that stated the record. Empty in what a step computed.
  _hash: Of its values, by which a change is seen.
  _position: The place of its row in that delivery.
  source: The system that stated it.
  source_record_key: That system's record. What it says of a record replaces all that it said of it before.
  part: Numbers from 1 the things of one kind in one source record.
  type: What was observed; see dairy.observation_types.
  context: Over what and how it was observed; see dairy.observation_contexts.
  body_site: The part of the animal; see dairy.body_sites.
  subject_kind: animal, group or lot.
  subject: As its source names it, such as number:51. dairy.animal_links says which animal that is.
  animal: Her id in dairy.animals.
  day: The date at the farm.
  time_known: False where the source gives only the day. The instant is then that day's start.
  observed_at: When it was observed, or when the milking or period began.
  origin: "Who or what found it: sensor, operator, lab, computed or unknown."
  session: The source_record_key in dairy.sessions, of the same source.
  version: Rises when the entry changes. Its meaning and unit never do.
  lactation_number: How often she has calved. 0 for a heifer.
  group_name: The group or pen, as its source names it.
  occurred_at: When it happened.
  outcome: Its result, such as pregnant or sold.
  reason: Its cause or diagnosis.
  method: How it was done or found.
  sire: The bull, as the source names him.
  remark: What somebody wrote beside it.
  is_inferred: True where no source states the date.

dairy.observations:
  "": One result for a subject at a time. A sum must name its context and body site.
  number: The result, in its type's unit.
  category: The result, for a type with categories.
  flag: The result, for a type that is true or false.
  comparator: <, <=, > or >=, for a result that is known only as a bound.
  bound: The limit that the comparator refers to, in the type's unit. Such a result has no number.
  seconds: The length of the period of a period_total.
  sample: The source_record_key in dairy.samples, of the same source.
  type_version: The version of its type under which it was published.
  method: How it was measured; see dairy.observation_methods.
  method_version: The version of its method under which it was published.
  derivation: "Where the number was computed from what the source states: the litres, and the farm's density."
dairy.skips:
  "": A reading that was taken and not published, or a milking that could not be read. `intakt skips dairy.observations` shows its text.
  reason: Why it was not published.
  earliest_day: For a reading with no day, the first on which it may have been taken.
  latest_day: For a reading with no day, the last on which it may have been taken.
dairy.sessions:
  "": A milking, weighing, feeding or sampling.
  type: milking, weighing, feeding or sampling.
  started_at: When it began.
  ended_at: When it ended.
  device: The robot, stall or scale, as its source names it.
  original_id: Its id in the system that made it, where another passed it on.
  previous_at: About when her session before it began, where the source says so.
  previous_day: The date at the farm of that earlier session.
dairy.samples:
  "": The vial that lab results belong to.
  material: milk, blood, urine or tissue.
  taken_at: When it was taken.
  vial: The vial's own number.
  rack: The rack that held the vial.
  rack_position: The vial's place in the rack.
dairy.lots:
  "": A lot that can be a subject, such as a day's tank.
  material: milk or feed.
  made_at: When it was made or collected.
dairy.stated_events:
  "": What one source says happened. dairy.events has what follows from all sources.
  type: What happened, such as calving or insemination.
dairy.states:
  "": What one source says held for an animal at a time.
  stated_at: The time at which it held.
  calved_on: The day of her latest calving.
  calving_basis: stated, or days_in_milk where calved_on was counted back.
  lactation_status: heifer, lactating or dry.
  inseminated_on: The day of her latest insemination.
dairy.profiles:
  "": One thing that a source says is true of an animal for life.
  attribute: identifier, birth_date, breed, sex, name, dam or sire.
  value: The attribute's value. An identifier is spelled as a subject is.
dairy.resources:
  "": The version of each ICAR ADE resource, so that an older one replaces no newer one.
  modified_at: When its source last changed or deleted it.
dairy.observation_types:
  "": What can be observed.
  type: Its name.
  property: What is measured.
  material: What it is measured in.
  shape: number, category or boolean.
  unit: The unit of every number and bound of this type.
  icar_unit: The same unit as ICAR ADE writes it.
  min: The lowest value that is possible.
  above: A lower limit that is itself impossible.
  max: The highest value that is possible for one animal.
  max_per_day: The highest total that is possible for one animal in 24 hours.
  categories: The values that a category may have.
dairy.observation_methods:
  "": How something can be measured.
  method: Its name.
  protocol: What is done.
dairy.observation_contexts:
  "": Over what and how something can be observed.
  context: Its name.
  method: The method that it implies, or unstated.
  result_basis: measured or estimated.
  time_basis: instant, milking, sample, period or lactation.
  aggregation: none, sum, mean or max.
  seconds: The length of its period, if that is fixed.
dairy.body_sites:
  "": A quarter, a leg, or the whole.
  body_site: Its name.
  description: Where it is.
  part_of: The site that holds it.
dairy.animals:
  "": One animal, under the best of her names.
  animal: Her id, which changes when a better name arrives.
  identified_by: The kind of name that her id is.
  official_id: Her national or ISO 11784 id.
  farm_number: Her number at the farm, which others may have had.
  birth_date: The day of her birth.
  breed: In its source's code.
  sex: female or male.
  name: What she is called.
  dam: Her mother, as the source names her.
  sire: Her father, as the source names him.
  conflicts: The values of each attribute on which sources disagree. That attribute is empty.
dairy.animal_links:
  "": Which animal a subject stands for, from one day to another.
  subject: As its source names it, such as number:51.
  first_day: The first day on which the link holds.
  last_day: The last day on which the link holds.
  basis: What the link rests on. No figure is derived where it is ambiguous.
  candidates: The animals that an ambiguous subject may be.
dairy.selections:
  "": Which of two proved copies of an observation to use.
  is_used: False for the copy that must not be counted.
  chosen_source: The source of the copy that is used.
  chosen_record_key: The source_record_key of the copy that is used.
  proof: "What shows that they are copies: original_id or same_time."
  preferred_by: "What decided: origin, uncensored, fuller_record or source_name."
dairy.events:
  "": One thing that happened to an animal, from all of her sources.
  type: What happened, such as calving or insemination.
  ordinal: Numbers from 1 her events of one type on one day.
  earliest_day: The first day on which it may have happened.
  latest_day: The last day on which it may have happened.
  basis: "What gives its day: event, state, days_in_milk, assumed or change."
  confirmed_by: The other sources that state it.
dairy.periods:
  "": A lactation, a dry period, or a stay in a group.
  type: lactation, dry or group.
  start_day: Its first day.
  ordinal: Numbers from 1 her periods of one type that start on one day.
  end_day: The day of the event that ended it. Empty while it lasts.
  ended_by: The type of that event.
  earliest_start: The first day on which it may have begun. Empty if it was there when she was first seen.
  latest_start: The last day on which it may have begun.
  earliest_end: The first day on which it may have ended.
  latest_end: The last day on which it may have ended.
dairy.derivations:
  "": A value computed for an animal and day. `intakt skips dairy.derivations` lists the days that are withheld.
  type: daily_yield, daily_yield_mean or daily_yield_deviation.
  number: The value.
  unit: Its unit.
  calculation: How it was computed.
  parameters: The settings of that calculation.
  inputs: Each observation that it rests on, as [source, source_record_key, part, context, _write_id].
  inputs_used: How many milkings or totals a day's yield rests on, or how many days a mean.
  inputs_expected: How many would make it complete.
dairy.cow_days:
  "": One row for each cow and day on which she was measured, with each copy counted once. Empty means not known.
  milk_yield: In kg, as in dairy.derivations. Empty where the day is incomplete.
  milkings: How many milkings make up that yield, or the number that a source states.
  milk_fat: In %, weighted by the milkings' yields.
  milk_protein: In %, weighted by the milkings' yields.
  milk_lactose: In %, weighted by the milkings' yields.
  milk_cell_count: In 1000/mL, weighted by the milkings' yields.
  rumination_time: In minutes. Empty unless the whole day is covered.
  body_weight: In kg, the mean of the day's weighings.
  days_in_milk: Days since her calving, 0 on that day. Empty while she is dry.
  group_name: The group that she joined last, as its source names it.
