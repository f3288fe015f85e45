# yaml-language-server: $schema=../experiment.schema.json
# MiniP in containers: a server against margay, then against a client. Needs `docker/build margay`.
tests:
  - name: tested
    network_environment: {type: docker_compose}
    services:
      server: &server
        implementation: {name: ping_pong}
        protocol: {name: minip, version: functional, role: server}
      tester:
        implementation: {name: margay}
  - name: paired
    network_environment: {type: docker_compose}
    services:
      server: *server
      client:
        implementation: {name: ping_pong}
        protocol: {name: minip, version: functional, role: client}
