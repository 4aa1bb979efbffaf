/* JSON:API documents, as far as only this folder reads them. */
#pragma once

#include "tfbell/gateway/tfc_api.h"

/* Sets the reply's document, data and index of what is included. */
void tfc_reply_adopt(struct tfc_reply *reply, const cJSON *document);

/* What a refusal's document says, on one short line; NULL if nothing. */
const char *tfc_reply_complaint(const struct tfc_reply *reply);

bool tfc_reply_has_more(const struct tfc_reply *reply);
