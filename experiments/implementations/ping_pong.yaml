description: a MiniP server and client, embedded in margay, sound or with a fault
protocol: minip
server:
  variants: [functional, random, flaky, fail, vulnerable]
  command: ["{{margay}}", embedded, ping-pong-server, "{{host}}:{{port}}", --variant, "{{variant}}"]
client:
  variants: [functional, random, flaky, fail, vulnerable]
  command: ["{{margay}}", embedded, ping-pong-client, "{{host}}:{{port}}", --variant, "{{variant}}"]
