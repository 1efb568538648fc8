# Two hubs on one PostgreSQL, at 127.0.0.1:7411 and :7412. Put a proxy with TLS
# in front before other machines use them. See docs/deploy.md.
x-hub: &hub
  build: .
  command: ["hub", "--listen", ":7411", "--plain-http"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    EARSHOT_DATABASE: postgres://earshot@postgres/earshot
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    EARSHOT_TOKEN: ${EARSHOT_TOKEN:?choose the token of the owner}
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
  # volumes: ["./config.toml:/etc/earshot/config.toml:ro"]

services:
  hub-1:
    <<: *hub
    ports: ["127.0.0.1:7411:7411"]
  hub-2:
    <<: *hub
    ports: ["127.0.0.1:7412:7411"]
  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: earshot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "earshot"]
      interval: 2s
      retries: 30

volumes:
  postgres:
