/* Mail through an SMTP server. Each recipient has a fate of its own: those who are settled go in
 * `progress`, so that a retry is for the others alone. */
#include "email.h"

#include <string.h>

#include "outcome.h"
#include "request.h"

/* Members of `progress`. */
#define SETTLED "settled"   /* recipients who have the mail, or were refused for good */
#define ACCEPTED "accepted" /* at least one recipient has it */
#define REFUSALS "refusals" /* the reasons of those refused for good */

/* Servers lock an account that keeps failing to log in, so the next mail does not try at once. */
#define REST_OVER_QUOTA (5 * MINUTE)
#define REST_AFTER_LOGIN MINUTE

enum tls {
    TLS_REQUIRED,
    TLS_OFF,
};

struct email_settings {
    const char *url;
    const char *from;
    struct strings to;
    const char *username, *password;
    struct oauth_client oauth;
    enum tls tls;

    struct mailboxes senders, recipients; /* `from` and `to`, parsed */
};

static const char *const schemes[] = {"smtp", "smtps", NULL};
static const char *const tls_names[] = {"required", "off", NULL};

static const char *const token_schemes[] = {"https", NULL};

static const struct option_spec oauth_options[] = {
    {OPTION("token_url", URL, struct oauth_client, token_url), .flags = OPTION_REQUIRED,
     .words = token_schemes,
     .help = "Where tokens come from, such as "
             "https://login.microsoftonline.com/TENANT/oauth2/v2.0/token."},
    {OPTION("client_id", STRING, struct oauth_client, id), .flags = OPTION_REQUIRED,
     .help = "The application's id."},
    {OPTION("client_secret", STRING, struct oauth_client, secret),
     .flags = OPTION_REQUIRED | OPTION_SECRET, .help = "The application's secret."},
    {OPTION("scope", STRING, struct oauth_client, scope),
     .preset = "https://outlook.office365.com/.default", .help = "What the token is for."},
    {0},
};

static const struct option_spec options[] = {
    {OPTION("url", URL, struct email_settings, url), .flags = OPTION_REQUIRED | OPTION_SECRET,
     .words = schemes, .help = "The server: smtp:// for STARTTLS, or smtps:// for implicit TLS."},
    {OPTION("from", STRING, struct email_settings, from), .flags = OPTION_REQUIRED,
     .help = "The sender's address, with or without a name."},
    {OPTION("to", STRINGS, struct email_settings, to), .flags = OPTION_REQUIRED,
     .help = "The recipients' addresses, with or without names."},
    {OPTION("username", STRING, struct email_settings, username), .help = "For SMTP AUTH."},
    {OPTION("password", STRING, struct email_settings, password), .flags = OPTION_SECRET,
     .help = "For SMTP AUTH."},
    {OPTION("oauth", SECTION, struct email_settings, oauth), .section = oauth_options,
     .help = "In place of a password: client credentials, with which username logs in by XOAUTH2."},
    {OPTION("tls", WORD, struct email_settings, tls), .words = tls_names, .preset = "required",
     .help = "Whether smtp:// must be upgraded with STARTTLS."},
    {0},
};

/* Returns whether `mailboxes` has all that the node names. */
static bool read_addresses(struct option_reader *reader, const struct node *node,
                           const char *const *texts, size_t count, struct mailboxes *mailboxes)
{
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        struct error error;
        const struct node *item = count == node_length(node) ? node_item(node, i) : node;
        if (option_is_placeholder(texts[i]))
            complete = false;
        else if (!email_addresses_parse(reader->arena, texts[i], mailboxes, &error))
            complete = diagnose(reader->diagnostics, item->at, "%s", error.text);
    }
    return complete;
}

static void validate(struct option_reader *reader, const struct node *map,
                     struct destination *destination)
{
    struct email_settings *settings = destination->settings;
    struct diagnostics *faults = reader->diagnostics;
    const struct node *from = node_get(map, "from"), *to = node_get(map, "to");
    if (read_addresses(reader, from, &settings->from, 1, &settings->senders) &&
        settings->senders.count != 1)
        diagnose(faults, from->at, "\"from\" must be one address");
    if (read_addresses(reader, to, settings->to.items, settings->to.count, &settings->recipients) &&
        settings->recipients.count == 0)
        diagnose(faults, to->at, "\"to\" needs at least one address");

    const struct node *username = node_get(map, "username"), *password = node_get(map, "password");
    const struct node *oauth = node_get(map, "oauth");
    if (oauth && password)
        diagnose(faults, oauth->at, "give either \"password\" or \"oauth\", not both");
    else if (oauth && !username)
        diagnose(faults, oauth->at, "\"oauth\" needs \"username\", the mailbox to send as");
    else if (!oauth && !username != !password)
        diagnose(faults, (username ? username : password)->at,
                 "give both \"username\" and \"password\", or neither");
    else if (username && settings->tls == TLS_OFF && text_starts_with(settings->url, "smtp:"))
        diagnose_warning(faults, username->at, "with \"tls: off\" the login is sent unencrypted");
}

static struct strings unsettled(const struct attempt *attempt)
{
    const struct email_settings *settings = attempt->destination->settings;
    struct strings addresses = {0};
    for (size_t i = 0; i < settings->recipients.count; i++)
        if (!state_has(attempt->progress, SETTLED, settings->recipients.items[i].address))
            strings_add(attempt->arena, &addresses, settings->recipients.items[i].address);
    return addresses;
}

static struct outbound render(struct attempt *attempt)
{
    const struct email_settings *settings = attempt->destination->settings;
    struct strings recipients = unsettled(attempt);
    if (recipients.count == 0)
        return (struct outbound){.transport = TRANSPORT_NONE};
    struct mail mail = {
        .url = settings->url,
        .require_tls = settings->tls == TLS_REQUIRED,
        .username = settings->username,
        .password = settings->password,
        .oauth = settings->oauth,
        .from = settings->senders.items[0].address,
        .recipients = recipients,
        .message = email_message(attempt, &settings->senders.items[0], &settings->recipients),
    };
    return (struct outbound){.transport = TRANSPORT_MAIL, .mail = mail};
}

/* RFC 4954's replies. They are 5xx, but the mail is kept: a corrected password will deliver it. */
static bool is_about_login(int code)
{
    return code == 530 || code == 534 || code == 535 || code == 538;
}

/* Gmail's answer once the sender's daily quota is used up. It passes within a day. */
static bool is_over_quota(const char *reason)
{
    return strstr(reason, "550 5.4.5 ") || strstr(reason, "550-5.4.5 ");
}

/* RFC 5321, 4.5.3.1.10: a 552 to RCPT may mean "too many recipients", and counts as a 452. */
static bool is_final(int code, bool to_recipient)
{
    return code >= 500 && !(to_recipient && code == 552);
}

static const char *login_advice(const struct email_settings *settings, const char *reason)
{
    if (settings->oauth.token_url)
        return "check \"username\" and \"oauth\"";
    if (strstr(reason, "5.7.30") || strstr(reason, "5.7.139"))
        return "Microsoft 365 may take no password here; use \"oauth\"";
    return "check \"username\", \"password\" and \"tls\"";
}

/* "550 no such user", whether or not the text starts with its code. */
static const char *server_words(struct arena *arena, int code, const char *text)
{
    const char *number = arena_printf(arena, "%d", code);
    text = text_or(text, "no reason given");
    if (code < 400 || strstr(text, number))
        return text;
    return arena_printf(arena, "%s %s", number, text);
}

static const struct mail_refusal *refusal_of(const struct mail_reply *reply, const char *address)
{
    for (size_t i = 0; i < reply->refused.count; i++)
        if (text_equal(reply->refused.items[i].recipient, address))
            return &reply->refused.items[i];
    return NULL;
}

/* Records one recipient's fate. Gives the reason if it is to be tried again, else NULL. */
static const char *settle(struct attempt *attempt, const struct mail_reply *reply,
                          const char *address)
{
    struct arena *arena = attempt->arena;
    const struct mail_refusal *refusal = refusal_of(reply, address);
    if (!refusal && reply->accepted) {
        state_add(attempt->progress, SETTLED, address);
        state_set_int(attempt->progress, ACCEPTED, 1);
        return NULL;
    }

    int code = refusal ? refusal->code : reply->code;
    const char *reason = server_words(arena, code, refusal ? refusal->text : reply->text);
    if (reply->login_failed || is_about_login(code))
        return arena_printf(arena, "authentication failed; %s: %s",
                            login_advice(attempt->destination->settings, reason), reason);
    if (refusal)
        reason = arena_printf(arena, "%s was refused: %s", address, reason);
    if (!is_final(code, refusal != NULL) || is_over_quota(reason))
        return reason;
    state_add(attempt->progress, SETTLED, address);
    state_add(attempt->progress, REFUSALS,
              outcome_of(attempt, VERDICT_REJECTED, "%s", reason).reason);
    return NULL;
}

static struct outcome judge(struct attempt *attempt, union inbound inbound)
{
    struct arena *arena = attempt->arena;
    struct strings tried = unsettled(attempt), reasons = {0};
    for (size_t i = 0; i < tried.count; i++) {
        const char *reason = settle(attempt, inbound.mail, tried.items[i]);
        if (reason)
            strings_add_once(arena, &reasons, reason);
    }

    enum verdict verdict = reasons.count                           ? VERDICT_RETRY
                           : json_get(attempt->progress, ACCEPTED) ? VERDICT_SENT
                                                                   : VERDICT_REJECTED;
    struct strings refusals = json_strings(arena, attempt->progress, REFUSALS);
    for (size_t i = 0; i < refusals.count; i++)
        strings_add(arena, &reasons, refusals.items[i]);
    struct outcome outcome =
        outcome_of(attempt, verdict, "%s", strings_join(arena, &reasons, "; "));
    if (verdict == VERDICT_RETRY &&
        (inbound.mail->login_failed || is_about_login(inbound.mail->code))) {
        outcome.pause = outcome_pause(attempt, REST_AFTER_LOGIN);
        /* A 4xx says that the server could not check the login just now. */
        outcome.refused = inbound.mail->code / 100 != 4;
    } else if (verdict == VERDICT_RETRY && is_over_quota(reasons.items[0])) {
        outcome.pause = outcome_pause(attempt, REST_OVER_QUOTA);
        outcome.refused = true;
    }
    /* No recipient has the mail, so a retry of the dead delivery is for all of them again. */
    if (verdict == VERDICT_REJECTED)
        state_clear(attempt->progress);
    return outcome;
}

const struct destination_type destination_email = {
    .name = "email",
    .options = options,
    .settings_size = sizeof(struct email_settings),
    .drops_repeats = true,
    .rate = "off",
    .concurrency = "2",
    .collapse = "off",
    .timeout = "1m",
    .validate = validate,
    .render = render,
    .judge = judge,
};
