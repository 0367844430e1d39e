x-often: &often
  interval: ${INTERVAL}
  retries: 30

services:
  db:
    image: postgres:15-alpine
    environment:
      POSTGRES_PASSWORD: bench
    ports: ["127.0.0.1::5432"]
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      <<: *often
      test: pg_isready -h 127.0.0.1 -U postgres
  cache:
    image: redis:7-alpine
    ports: ["127.0.0.1::6379"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, ping]
  app:
    image: busybox:1.36
    command: httpd -f -h /www
    ports: ["127.0.0.1::80"]
    depends_on:
      db: { condition: service_healthy }
      cache: { condition: service_healthy }

volumes:
  data:
