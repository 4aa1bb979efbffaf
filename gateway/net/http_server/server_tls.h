/* The listener's side of TLS. */
#pragma once

#include <openssl/ssl.h>

#include "tfbell/base/error.h"

/* A context for TLS 1.2 and later with this PEM chain and key, or NULL. */
SSL_CTX *server_tls_load(const char *cert_file, const char *key_file, struct error *error);
