/* What HTTP and SMTP transfers share: libcurl's common settings, its errors in safe words, and
 * the certificates that it trusts. */
#pragma once

#include <curl/curl.h>
#include <openssl/x509.h>

#include "tfbell/base/error.h"

/* All zeroes trusts the system's certificates only. */
struct trust {
    STACK_OF(X509) * extra;
    X509_STORE *store; /* built when first needed, then shared by every connection */
};

/* Trusts `ca_file`, which may be NULL, beside the system's. On failure nothing changes. */
bool trust_load(struct trust *trust, const char *ca_file, struct error *error);
/* A copy that another thread may use while the original changes. */
struct trust trust_share(struct trust *trust);
void trust_free(struct trust *trust);

enum transfer_protocol {
    TRANSFER_HTTP,
    TRANSFER_SMTP,
};

/* libcurl describes a failure in `detail`, of CURL_ERROR_SIZE bytes. It and `trust` must outlive
 * the handle. */
CURL *transfer_new(enum transfer_protocol protocol, struct trust *trust, char *detail);
/* The timeout as libcurl takes it, for which 0 would mean none. */
long transfer_bound_timeout(int64_t timeout);
int transfer_status(CURL *easy); /* 0 until there is one */
/* Why a transfer failed, as one line that holds no more of a URL than its host. */
const char *transfer_error(struct arena *arena, CURLcode code, const char *detail);
/* A line from the peer as valid text, without the white space around it. */
char *transfer_text(struct arena *arena, const char *bytes, size_t length);
struct curl_slist *transfer_list_add(struct curl_slist *list, const char *text);

/* A part of `url` as libcurl reads it, or with a `location` of where that leads from there. NULL if
 * it has no such part, or either is malformed. */
const char *transfer_url_part(struct arena *arena, const char *url, const char *location,
                              CURLUPart which, unsigned flags);
