# A bed to run by hand: margay in one container tests a server in another. Put your own server's image in its place.
#
#   docker/build margay
#   docker compose --file docker/compose.yaml run tester
#   docker compose --file docker/compose.yaml down
#
# The results are in margay-out, beside this file.
services:
  server:
    image: margay
    command: [embedded, quinn, "0.0.0.0:4433"]
    init: true
    # As on loopback, each datagram for a closed port is answered.
    sysctls: {net.ipv4.icmp_ratemask: 0}
  tester:
    image: margay
    command: [test, "server:4433", --direct, --out, /margay-out]
    init: true
    depends_on: [server]
    volumes: ["./margay-out:/margay-out"]
networks:
  default:
    internal: true
