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

extern const char embedded_page_html[], embedded_page_css[], embedded_page_js[],
    embedded_activity_js[], embedded_api_js[], embedded_destinations_js[], embedded_dialog_js[],
    embedded_problems_js[], embedded_silences_js[], embedded_summary_js[], embedded_timeline_js[],
    embedded_view_js[], embedded_address_js[], embedded_answers_js[], embedded_chart_js[],
    embedded_report_js[], embedded_words_js[];

static const struct asset {
    const char *path, *type, *text;
} assets[] = {
    {"/", "text/html; charset=utf-8", embedded_page_html},
    {"/page.css", "text/css; charset=utf-8", embedded_page_css},
    {"/page.js", SCRIPT, embedded_page_js},
    {"/page/activity.js", SCRIPT, embedded_activity_js},
    {"/page/address.js", SCRIPT, embedded_address_js},
    {"/page/answers.js", SCRIPT, embedded_answers_js},
    {"/page/api.js", SCRIPT, embedded_api_js},
    {"/page/chart.js", SCRIPT, embedded_chart_js},
    {"/page/destinations.js", SCRIPT, embedded_destinations_js},
    {"/page/dialog.js", SCRIPT, embedded_dialog_js},
    {"/page/problems.js", SCRIPT, embedded_problems_js},
    {"/page/report.js", SCRIPT, embedded_report_js},
    {"/page/silences.js", SCRIPT, embedded_silences_js},
    {"/page/summary.js", SCRIPT, embedded_summary_js},
    {"/page/timeline.js", SCRIPT, embedded_timeline_js},
    {"/page/view.js", SCRIPT, embedded_view_js},
    {"/page/words.js", SCRIPT, embedded_words_js},
};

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
