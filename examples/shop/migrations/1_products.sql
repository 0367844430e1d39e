create table products (
    sku text primary key,
    price_cents integer not null check (price_cents > 0),
    stock integer not null check (stock >= 0)
);
