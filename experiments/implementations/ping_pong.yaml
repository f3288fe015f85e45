description: a MiniP server, embedded in margay, sound or with a fault
install: it is part of margay
protocol: minip
variants: [functional, random, flaky, fail, vulnerable]
server:
  command: ["{{margay}}", embedded, ping-pong-server, "{{host}}:{{port}}", --variant, "{{variant}}"]
