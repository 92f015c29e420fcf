# Three nodes on one machine, for development. Build the image first: deploy/build-image klamm:0.1.0
#
#   docker compose -f deploy/compose.yaml up --wait
#   docker compose -f deploy/compose.yaml exec klamm-1 klamm cluster
#
# Clients on this machine use 127.0.0.1:9092, and other containers klamm-1:19092.
name: klamm

x-node: &node
  image: ${KLAMM_IMAGE:-klamm:0.1.0}
  command: [serve]
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, /klamm, topics, --list, --bootstrap-server, "127.0.0.1:19092"]
    interval: 5s

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm-1:9093,2@klamm-2:9093,3@klamm-3:9093
  KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LOG_DIRS: /var/lib/klamm/data
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_HTTP_LISTENER: ":9404"

services:
  klamm-1:
    <<: *node
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["data-1:/var/lib/klamm"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://klamm-1:19092
  klamm-2:
    <<: *node
    ports: ["127.0.0.1:9192:9092"]
    volumes: ["data-2:/var/lib/klamm"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9192,CONTAINERS://klamm-2:19092
  klamm-3:
    <<: *node
    ports: ["127.0.0.1:9292:9092"]
    volumes: ["data-3:/var/lib/klamm"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9292,CONTAINERS://klamm-3:19092

volumes:
  data-1:
  data-2:
  data-3:
