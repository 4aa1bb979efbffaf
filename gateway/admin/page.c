/* Serves the status page's files. They hold no data, so they need no token; the script asks for it.
 * Each is served under its path in this folder, so that relative imports work as written. */
#include <string.h>

#include "routes.h"

#define SCRIPT "text/javascript; charset=utf-8"

/* Trusted Types make the browser refuse innerHTML and its kin, so that no later slip can turn an
 * event's text into markup. The one `data:` image is the tab's icon. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                                \
    "require-trusted-types-for 'script'"

/* The modules in page/. */
// clang-format off
#define MODULES(X) \
    X(activity) X(address) X(answers) X(api) X(chart) X(destinations) X(dialog) X(problems) \
    X(report) X(silences) X(summary) X(timeline) X(view) X(words)
// clang-format on
#define DECLARE(name) extern const char embedded_##name##_js[];
#define ROW(name) {"/page/" #name ".js", SCRIPT, embedded_##name##_js},

extern const char embedded_page_html[], embedded_page_css[], embedded_page_js[];
MODULES(DECLARE)

static const struct asset {
    const char *path, *type, *text;
} assets[] = {{"/", "text/html; charset=utf-8", embedded_page_html},
              {"/page.css", "text/css; charset=utf-8", embedded_page_css},
              {"/page.js", SCRIPT, embedded_page_js},
              MODULES(ROW)};

static void answer(struct http_request *request, const struct asset *asset)
{
    if (!text_equal(request->method, "GET") && !text_equal(request->method, "HEAD")) {
        http_answer_header(request, "Allow", "GET");
        http_answer_error(request, 405, "this takes only GET");
        return;
    }
    http_answer_header(request, "Content-Security-Policy", POLICY);
    http_answer_header(request, "Referrer-Policy", "no-referrer");
    http_answer(request, 200, asset->type, asset->text, strlen(asset->text));
}

bool page_serve(struct http_request *request)
{
    for (const struct asset *asset = assets; asset < assets + COUNT_OF(assets); asset++) {
        if (text_equal(request->path, asset->path)) {
            answer(request, asset);
            return true;
        }
    }
    return false;
}
