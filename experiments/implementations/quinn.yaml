description: quinn with the h3 crate, embedded in margay (h3 and hq-interop)
server:
  variants: [plain, retry]
  command: ["{{margay}}", embedded, quinn, "{{host}}:{{port}}", "{% if variant == 'retry' %}--retry{% endif %}"]
