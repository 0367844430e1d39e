# The shop as its developers run it. `tests/stack.rs` tests the same stack.
services:
  app:
    image: shop
    environment:
      DATABASE_URL: postgres://shop:${DB_PASSWORD:-shop}@db/shop
      REDIS_URL: redis://cache
      ADDRESS: 0.0.0.0:8080
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      db: { condition: service_healthy }
      cache: { condition: service_healthy }

  db:
    image: postgres:15-alpine
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${DB_PASSWORD:-shop}
    volumes: [orders:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -U shop
      interval: 5s

  cache:
    image: redis:7-alpine
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  orders:
