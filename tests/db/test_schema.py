"""db/schema.sql is for reading, so it must say what the migrations make."""

from importlib.resources import files

import psycopg

IN_LEDGER = "(select oid from pg_class where relnamespace = 'intakt_ledger'::regnamespace)"
DESCRIPTIONS = {
    "relations": f"select relname, relkind, relreplident from pg_class where oid in {IN_LEDGER} and relkind <> 'i'",
    "columns": f"""
        select attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
               attgenerated, attcollation, pg_get_expr(adbin, adrelid)
        from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
        where attrelid in {IN_LEDGER} and attnum > 0 and not attisdropped
          and attrelid not in (select indexrelid from pg_index)""",
    "constraints": f"""
        select conrelid::regclass::text, conname, pg_get_constraintdef(oid) from pg_constraint
        where conrelid in {IN_LEDGER} and contype <> 'n'""",
    "indexes": f"""
        select regexp_replace(pg_get_indexdef(indexrelid), ' \\w+_idx\\d* ', ' ') from pg_index
        where indrelid in {IN_LEDGER}""",
    "routines": "select pg_get_functiondef(oid) from pg_proc where pronamespace = 'intakt_ledger'::regnamespace",
    "triggers": f"select pg_get_triggerdef(oid) from pg_trigger where tgrelid in {IN_LEDGER} and not tgisinternal",
    "views": "select viewname, definition from pg_views where schemaname = 'intakt_ledger'",
}


def test_the_migrations_reach_the_readable_schema(place, new_database):
    with psycopg.connect(new_database()) as written:
        written.execute(files("intakt.db").joinpath("schema.sql").read_text())
        migrated = place.session()
        for what, query in DESCRIPTIONS.items():
            found = sorted(migrated.execute(query).fetchall(), key=repr)
            assert found and found == sorted(written.execute(query).fetchall(), key=repr), what
