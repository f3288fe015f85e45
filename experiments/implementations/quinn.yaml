description: quinn with the h3 crate, embedded in margay (h3 and hq-interop)
server:
  command: ["{{margay}}", embedded, quinn, "{{host}}:{{port}}"]
