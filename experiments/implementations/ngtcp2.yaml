description: ngtcp2's example server, on GnuTLS (h3)
install: apt install ngtcp2-server, or run experiments/install ngtcp2 in margay's source
variants: [plain, retry, preferred]
server:
  command:
    - gtlsserver
    - --quiet
    - "--htdocs={{www}}"
    - "{% if variant == 'retry' %}--validate-addr{% else %}--quiet{% endif %}"
    # The preferred port differs from the first in its leading digit.
    - "{% if variant == 'preferred' %}--preferred-ipv4-addr={{host}}:{{2 if port[0] == '1' else 1}}{{port[1:]}}{% else %}--quiet{% endif %}"
    - "{{host}}"
    - "{{port}}"
    - "{{key}}"
    - "{{cert}}"
  environment:
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
