create table birds (name text);
insert into birds values ('owl')
