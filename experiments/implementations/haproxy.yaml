description: the HAProxy load balancer (h3 and hq-interop)
server:
  install: apt install haproxy on Debian 13, or run experiments/install haproxy in margay's source
  variants: [plain, retry]
  command: [haproxy, -db, -f, "{{here}}/haproxy.cfg"]
  environment:
    HOST: "{{host}}"
    PORT: "{{port}}"
    CERT: "{{cert}}"
    KEY: "{{key}}"
    WWW: "{{www}}"
    VARIANT: "{{variant}}"
    # Debian puts it outside an ordinary user's path.
    PATH: "{{path}}:/usr/sbin"
