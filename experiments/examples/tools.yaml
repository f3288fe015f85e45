# yaml-language-server: $schema=../experiment.schema.json
# The same test under two tools. Needs strace and valgrind.
execution_environment:
  - type: strace
  - type: memcheck
services:
  server:
    implementation: {name: ping_pong}
  tester:
    implementation: {name: margay, test: turns.unanswered}
