description: ngtcp2 1.11's example server and client, on GnuTLS (h3)
server:
  install: run experiments/install ngtcp2-1.11 in margay's source, or link Debian 13's gtlsserver as gtlsserver-1.11
  variants: [plain, retry, preferred]
  command:
    - gtlsserver-1.11
    - --quiet
    - "--htdocs={{www}}"
    - --preferred-versions=v2,v1
    - --available-versions=v2,v1
    - "{% if variant == 'retry' %}--validate-addr{% endif %}"
    - "{% if variant == 'preferred' %}--preferred-ipv4-addr={{host}}:{{spare_port}}{% endif %}"
    - "{% if variant == 'preferred' and host == '127.0.0.1' %}--preferred-ipv6-addr=[::1]:{{spare_port}}{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{key}}"
    - "{{cert}}"
client:
  install: run experiments/install ngtcp2-1.11 in margay's source, or link Debian 13's gtlsclient as gtlsclient-1.11
  variants: [plain, migrate]
  command:
    - gtlsclient-1.11
    - --quiet
    - --exit-on-all-streams-close
    - --version=v1
    - --preferred-versions=v2,v1
    - --available-versions=v2,v1
    - "--session-file={{scratch}}/session"
    - "--tp-file={{scratch}}/transport-parameters"
    - "--token-file={{scratch}}/token"
    - "{% if variant == 'migrate' %}--change-local-addr=100ms{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{url}}"
