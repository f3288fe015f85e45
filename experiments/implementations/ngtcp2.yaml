description: ngtcp2's example server and client, on GnuTLS (h3)
server:
  install: apt install ngtcp2-server, or run experiments/install ngtcp2 in margay's source
  variants: [plain, retry, preferred]
  command:
    - gtlsserver
    - --quiet
    - "--htdocs={{www}}"
    - "{% if variant == 'retry' %}--validate-addr{% endif %}"
    - "{% if variant == 'preferred' %}--preferred-ipv4-addr={{host}}:{{spare_port}}{% endif %}"
    - "{% if variant == 'preferred' and host == '127.0.0.1' %}--preferred-ipv6-addr=[::1]:{{spare_port}}{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{key}}"
    - "{{cert}}"
  environment:
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
client:
  install: apt install ngtcp2-client, or run experiments/install ngtcp2 in margay's source
  variants: [plain, migrate]
  command:
    - gtlsclient
    - --quiet
    - --exit-on-all-streams-close
    # No version 2 is offered, since this release knows only a draft of it, under another number.
    - --handshake-timeout=30s
    - "--session-file={{scratch}}/session"
    - "--tp-file={{scratch}}/transport-parameters"
    - "--token-file={{scratch}}/token"
    - "{% if variant == 'migrate' %}--change-local-addr=100ms{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{url}}"
