# yaml-language-server: $schema=../experiment.schema.json
# Both sides of MiniP. Change `version` to random, flaky or fail to see a fault caught.
tests:
  - name: server
    services:
      server:
        implementation: {name: ping_pong}
        protocol: {name: minip, version: functional, role: server}
      tester: &tester
        implementation: {name: margay}
  - name: client
    services:
      client:
        implementation: {name: ping_pong}
        protocol: {name: minip, version: functional, role: client}
      tester: *tester
