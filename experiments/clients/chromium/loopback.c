// Preloaded into Chromium, so that it connects to nothing but loopback and the IPv4 address in MARGAY_HOST. No flag
// stops it from connecting a UDP socket to a public address, to learn whether IPv6 has a route, or from looking for the
// desktop's D-Bus and sound servers.
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_allowed_v4(in_addr_t address) {
    const char *host = getenv("MARGAY_HOST");
    return ntohl(address) >> 24 == IN_LOOPBACKNET || (host && address == inet_addr(host));
}

static bool is_allowed(const struct sockaddr *address) {
    switch (address->sa_family) {
    case AF_INET:
        return is_allowed_v4(((const struct sockaddr_in *)address)->sin_addr.s_addr);
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    default:
        return false;
    }
}

int connect(int descriptor, const struct sockaddr *address, socklen_t length) {
    if (!is_allowed(address)) {
        errno = ENETUNREACH;
        return -1;
    }
    return syscall(SYS_connect, descriptor, address, length);
}
