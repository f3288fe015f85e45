description: ngtcp2 1.11's example server, on GnuTLS (h3)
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
    - "{% if variant == 'preferred' %}--preferred-ipv6-addr=[::1]:{{spare_port}}{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{key}}"
    - "{{cert}}"
