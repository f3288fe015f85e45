/* picoquic binds every address, and has no setting for that. Preloaded, this turns a wildcard into loopback,
 * or into the IPv4 address in MARGAY_HOST. */
#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Lets a program check that this library is loaded. */
const int margay_binds_loopback = 1;

int bind(int socket, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    if (length >= sizeof v4 && address->sa_family == AF_INET) {
        memcpy(&v4, address, sizeof v4);
        const char *host = getenv("MARGAY_HOST");
        if (v4.sin_addr.s_addr == htonl(INADDR_ANY)) v4.sin_addr.s_addr = inet_addr(host ? host : "127.0.0.1");
        return syscall(SYS_bind, socket, &v4, sizeof v4);
    }
    if (length >= sizeof v6 && address->sa_family == AF_INET6) {
        memcpy(&v6, address, sizeof v6);
        if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr)) v6.sin6_addr = in6addr_loopback;
        return syscall(SYS_bind, socket, &v6, sizeof v6);
    }
    return syscall(SYS_bind, socket, address, length);
}
