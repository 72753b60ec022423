/* The terminal browser of `report` and `top`. */
#pragma once

#include "analysis/profile_builder.h"
#include "tui/flame_pane.h"
#include "tui/table_pane.h"
#include "view/annotate/listing.h"

struct browser;

/* What `top` adds. */
struct live_source {
	/* Called about ten times a second. It may call browser_replace, or set is_done. */
	bool (*poll)(void *context, struct browser *browser, struct reel_error *err);
	/* Returns false if the key is not its own. */
	bool (*take_key)(void *context, int key);
	void (*put_status)(void *context, struct buffer *out);
	const char *keys; /* for the help */
	void *context;
};

/* Zeroed, with scene.options, the annotator and `loaded` set, means new. */
struct browser {
	struct scene scene;
	struct annotator annotator;
	struct profile_needs loaded;
	bool has_source_lines;
	const struct live_source *live; /* or NULL */
	bool is_done;

	struct table_pane table;
	struct flame_pane flame;
	bool shows_flame, is_stale;
	struct buffer message;
};

/* Asks for all that any key may need. */
struct profile_needs browser_prepare(struct browser *browser, struct analysis_options *analysis);
/* Takes what the profile has, and shows it in place of the present one. */
bool browser_replace(struct browser *browser, struct profile *profile, struct reel_error *err);
/* The terminal is open. Runs until the user leaves. */
bool browser_run(struct browser *browser, struct reel_error *err);
void browser_free(struct browser *browser);
