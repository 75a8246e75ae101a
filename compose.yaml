# DSH_HOME=~/.dsh PROJECTS=~/code DSH_OWNER=$(id -u):$(id -g) docker compose up --detach
# docs/deployment.md explains these, and why the bridge must be installed.
name: dsh-steward

x-steward: &steward
  build: { context: ., dockerfile: deploy/Dockerfile }
  user: ${DSH_OWNER:?set it to the uid:gid that owns the home}
  init: true
  restart: unless-stopped
  stop_grace_period: 2m
  depends_on:
    redis: { condition: service_healthy }
  environment:
    DSH_HOME: ${DSH_HOME:?set it to the real, absolute path of the dsh home}
    DSH_STEWARD_REDIS_URL: redis://redis:6379/0
    DSH_STEWARD_AUTO_ARCHIVE: ${DSH_STEWARD_AUTO_ARCHIVE:-}
    # A container cannot see the host's processes, so finding no dsh proves nothing.
    DSH_STEWARD_PROCESSES_VISIBLE: "false"
  # At their own paths, because sessions and workspaces name their folders by absolute path.
  volumes:
    - { type: bind, source: "${DSH_HOME}", target: "${DSH_HOME}" }
    - { type: bind, source: "${PROJECTS:?set it to the folder that holds the projects}", target: "${PROJECTS}" }

x-checks: &checks
  interval: 30s
  timeout: 10s
  start_period: 2m

services:
  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes"]
    restart: unless-stopped
    volumes: [redis:/data]
    healthcheck: { <<: *checks, test: [CMD, redis-cli, ping] }
  producer:
    <<: *steward
    command: [watch, --json]
    healthcheck: { <<: *checks, test: [CMD, dsh-steward, status, --check, watcher, --check, redis] }
  worker:
    <<: *steward
    command: [worker, --json]
    healthcheck: { <<: *checks, test: [CMD, dsh-steward, status, --check, worker, --check, redis] }
  audit:
    <<: *steward
    command: [audit, --json, --follow, --group, compose, --member, audit]
    healthcheck: { <<: *checks, test: [CMD, dsh-steward, status, --check, redis] }

volumes:
  redis:
