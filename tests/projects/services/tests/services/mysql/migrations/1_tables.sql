create table products (id int primary key, name text, photo blob);
-- It comes first in a dump, before the table that it refers to.
create table orders (
    id int auto_increment primary key,
    product int not null,
    note text,
    foreign key (product) references products (id)
);
insert into products values (1, 'thé 🍵', x'00ff270a5c');
