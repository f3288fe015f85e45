description: ngtcp2's example server, on GnuTLS (h3)
server:
  install: apt install ngtcp2-server, or run experiments/install ngtcp2 in margay's source
  variants: [plain, retry, preferred]
  command:
    - gtlsserver
    - --quiet
    - "--htdocs={{www}}"
    - "{% if variant == 'retry' %}--validate-addr{% endif %}"
    - "{% if variant == 'preferred' %}--preferred-ipv4-addr={{host}}:{{spare_port}}{% endif %}"
    - "{% if variant == 'preferred' %}--preferred-ipv6-addr=[::1]:{{spare_port}}{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{key}}"
    - "{{cert}}"
  environment:
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
