/* A flame graph as one page that needs no network: of one profile, or of the change between two. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

bool html_export(struct analysis *analysis, struct output_file *out, struct reel_error *err);

/* The parts of that, for a page of two profiles. Both must outlive it. */
struct html_page;

/* An event as the old profile has it, and as the new one does. A plain page has only the first. */
struct event_pair {
	const struct stream_event *sides[2];
};

struct html_page *html_page_new(bool is_diff, struct reel_error *err);
void html_page_free(struct html_page *page);
DEFINE_SCOPED(html_page_cleanup, struct html_page, html_page_free)

/* For a sink's `add`; the context is the page. */
bool html_page_add(void *page, const struct resolved_sample *sample, struct reel_error *err);
/* Call this after the samples of each profile, the old one first. */
void html_page_end_profile(struct html_page *page, const struct analysis *analysis);
bool html_page_write(struct html_page *page, const struct event_pair *events, size_t event_count,
		     struct output_file *out, struct reel_error *err);
