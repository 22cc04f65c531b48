# docker compose up cpu, or light, or gpu. docs/install.md has more.

x-server: &server
  restart: unless-stopped
  init: true
  ports:
    - "127.0.0.1:8190:8190"
  volumes:
    - data:/data
  env_file:
    - path: kitten-speech.env
      required: false
  environment:
    # The port is open to this machine only. Before you open it further, set KITTEN_SPEECH_API_KEY in that file.
    KITTEN_SPEECH_NO_API_KEY: "true"
    KITTEN_SPEECH_ALLOW_HOST: kitten-speech
  networks:
    default:
      aliases: [kitten-speech]
  stop_grace_period: 20s

services:
  cpu:
    <<: *server
    build: {context: ., target: cpu}

  light:
    <<: *server
    profiles: [light]
    build: {context: ., target: light}

  gpu:
    <<: *server
    profiles: [gpu]
    build: {context: ., target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  data:
