-- name: keep_differing
create temp table {identities} on commit drop as
select {identity} from (select * from {stored} where {mine}) c full join {replayed} s using ({identity})
where not record_image_eq(row({c_values}), row({s_values}));
create temp table {kept} on commit drop as select s.* from {replayed} s join {identities} using ({identity});
truncate {replayed};
insert into {replayed} table {kept};
drop table {kept};
analyze {identities}, {replayed};
