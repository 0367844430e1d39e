create table orders (
    id integer generated always as identity primary key,
    sku text not null references products,
    quantity integer not null check (quantity > 0),
    total_cents bigint not null
);
