description: a MiniP server, embedded in margay, sound or with a fault
protocol: minip
variants: [functional, random, flaky, fail, vulnerable]
server:
  command: ["{{margay}}", embedded, ping-pong-server, "{{host}}:{{port}}", --variant, "{{variant}}"]
