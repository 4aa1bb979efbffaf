/* Listening sockets, from addresses as users write them, and their certificates. */
#pragma once

#include <netinet/in.h>
#include <openssl/ssl.h>

#include "tfbell/base/error.h"

/* A non-blocking socket that is listening, or -1. */
int listener_open(const char *text, struct error *error);

struct listener_name {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};
struct listener_name listener_name(int fd);

/* A context for TLS 1.2 and later with this PEM chain and key, or NULL. */
SSL_CTX *listener_load_tls(const char *cert_file, const char *key_file, struct error *error);
