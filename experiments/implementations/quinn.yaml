description: quinn with the h3 crate, embedded in margay (h3 and hq-interop)
server:
  variants: [plain, retry, rotate]
  command:
    - "{{margay}}"
    - embedded
    - quinn
    - "{{host}}:{{port}}"
    - "--cert={{cert}}"
    - "--key={{key}}"
    - "{% if variant == 'retry' %}--retry{% endif %}"
    - "{% if variant == 'rotate' %}--rotate{% endif %}"
  # The h3 crate panics on some requests, and a backtrace would hold up all the others.
  environment: {RUST_BACKTRACE: "0"}
client:
  variants: [plain, migrate]
  command: ["{{margay}}", embedded, quinn-client, "{{url}}", "--ca={{ca}}", "{{'--migrate' if variant == 'migrate'}}"]
  environment: {RUST_BACKTRACE: "0"}
