/* `convert --source`. Only the lines near a frame go into the page, not whole files. */
#include "export/html/names.h"

enum { CONTEXT_LINES = 6 };

static int compare_sites(const void *left, const void *right)
{
	const struct page_site *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* Each line is a number and its text. */
static void put_lines_near(struct json *j, const struct source_text *file,
			   const struct page_site *sites, size_t count)
{
	SCOPED_BUFFER text = { 0 };
	size_t line = 1;

	json_begin_array(json_key(j, "lines"), JSON_INLINE);
	for (const struct page_site *site = sites; site < sites + count; site++) {
		line = MAX(line, site->line - MIN(site->line, CONTEXT_LINES));
		for (; line <= MIN((size_t)site->line + CONTEXT_LINES, file->line_ends.count);
		     line++) {
			text.size = 0;
			put_source_text(&text, file, line);
			separate_lines(j);
			json_begin_array(j, JSON_INLINE);
			json_uint(j, line);
			json_bytes(j, text.data, text.size);
			json_end_array(j);
		}
	}
	json_end_array(j);
	j->out->failed |= text.failed;
}

/* The sites are sorted. Returns the number of files that were not found. */
static size_t put_source_files(struct json *j, const struct page_tables *tables,
			       const struct page_site *sites, const struct source_options *options)
{
	const struct page_site *end = sites + tables->sites.entries.count;
	time_t recorded = tables->profiles->origin.wall.last / NS_PER_SECOND;
	size_t missing = 0;

	json_begin_array(json_key(j, "files"), JSON_INLINE);
	for (const struct page_site *first = sites, *last = sites; first < end; first = last) {
		SCOPED(source_files_free) struct source_files files = { .options = *options };

		while (last < end && last->file == first->file)
			last++;
		if (!first->file)
			continue;
		const struct source_text *file =
			source_files_get(&files, intern_bytes(&tables->files, first->file - 1),
					 &tables->dso_by_file.items[first->file - 1]->build_id);

		j->out->failed |= !file;
		if (!file)
			break;
		missing += !file->is_found;
		separate_lines(j);
		json_begin_object(j, JSON_INLINE);
		put_page_string(json_key(j, "path"), file->path);
		json_bool(json_key(j, "isFound"), file->is_found);
		json_bool(json_key(j, "isNewer"), source_is_newer(file, recorded));
		put_lines_near(j, file, first, last - first);
		json_end_object(j);
	}
	json_end_array(j);
	return missing;
}

void put_page_source(struct json *j, const struct page_tables *tables,
		     const struct html_options *options)
{
	size_t count = tables->sites.entries.count;
	SCOPED_FREE struct page_site *sites = calloc(count + 1, sizeof *sites);

	j->out->failed |= !sites;
	if (!sites)
		return;
	json_begin_array(json_key(j, "sites"), JSON_INLINE);
	for (size_t i = 0; i < count; i++) {
		sites[i] = *(const struct page_site *)intern_bytes(&tables->sites, i);
		separate_lines(j);
		put_format(json_value(j), "[%u,%u,%u]", sites[i].function, sites[i].file,
			   sites[i].line);
	}
	json_end_array(j);
	qsort(sites, count, sizeof *sites, compare_sites);
	size_t missing = put_source_files(j, tables, sites, options->source);

	if (missing)
		notify(&options->analyses[0]->options.notices, NOTICE_INFO,
		       "%zu of %zu source files were not found, so their lines have only numbers; "
		       "--prefix or --debuginfod may find them",
		       missing, tables->files.entries.count);
	else if (!tables->files.entries.count)
		notify(&options->analyses[0]->options.notices, NOTICE_WARNING,
		       "--source: no frame has a source line; build with -g");
}
