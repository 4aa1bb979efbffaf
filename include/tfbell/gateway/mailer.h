/* SMTP on worker threads, since libcurl's blocks even under its multi interface. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

struct event_base;
struct mailer;

/* An application that gets access tokens with its own credentials. */
struct oauth_client {
    const char *token_url; /* NULL if there is none */
    const char *id, *secret, *scope;
};

struct mail {
    const char *url; /* smtp:// or smtps://; a path is the name for EHLO */
    bool require_tls;
    const char *username, *password;
    struct oauth_client oauth; /* in place of the password */
    const char *from;          /* a bare address */
    struct strings recipients; /* likewise */
    const char *message;       /* headers and body, with CRLF line ends */
    int64_t timeout;
};

struct mail_refusal {
    const char *recipient;
    int code;
    const char *text;
};

struct mail_reply {
    bool accepted;     /* the server took the message, for every recipient not in `refused` */
    int code;          /* the SMTP reply that decided, or 0 if it was the network or TLS */
    const char *text;  /* the server's words, or what went wrong */
    bool login_failed; /* whatever the code: AUTH was refused, or no token could be had */
    ARRAY(struct mail_refusal) refused;
};

/* Runs exactly once, on the loop. The reply lasts only during it. */
typedef void mail_done(const struct mail_reply *reply, void *context);

struct mailer *mailer_new(struct event_base *base);
/* Trusts the certificates in `ca_file` beside the system's from now on; NULL for none. */
bool mailer_trust(struct mailer *mailer, const char *ca_file, struct error *error);

/* Whatever `mail` points to must last until `done`; the struct itself is copied. Each send in
 * flight has a thread to itself, so a slow server holds up no other. */
void mailer_send(struct mailer *mailer, const struct mail *mail, mail_done *done, void *context);

/* Cuts short what is in flight, within about a second, calls its `done`, and frees the mailer. */
void mailer_free(struct mailer *mailer);
