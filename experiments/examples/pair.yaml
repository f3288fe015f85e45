# yaml-language-server: $schema=../experiment.schema.json
# No tester: margay relays between the two over a slow link, and judges both.
network_environment:
  type: shadow_ns
  network: {latency: 10, jitter: 1, packet_loss: 0.01}
services:
  server:
    implementation: {name: quinn}
    protocol: {role: server}
  client:
    implementation: {name: quinn}
    protocol: {role: client, target: server}
