/* SPDX-License-Identifier: MIT */
/* What was slow in a trace, and why: one pass over the events, then any of four renderings. */
#pragma once

#include "analysis/scan.h"
#include "output/text-output.h"

struct column_info;

/* Call trees. In the text they take the place of the tables; JSON has both. */
struct tree_options {
	bool is_wanted;
	uint32_t depth;	   /* so many levels of calls; 0 for all */
	uint64_t min_time; /* the least total of a row */
};

struct summary_options {
	/* The timeline has every CPU, since an interval may begin on any. NULL counts them all. */
	const struct cpu_set *cpus;
	bool wants_pictures;	    /* for summary_put_page() */
	const char *report_command; /* which --from and --to are added to */
	const struct notifier *notifier;
	const char *explain_command; /* with the files, and their corrections of time */
	/* Optional: appends the same for only the file at @path. */
	void (*put_explain_for_file)(const void *context, const char *path, struct buf *out);
	const void *context;
	const char *task; /* NULL, or the name or id of the only thread or process to count */
	const struct column_info *sort_by; /* NULL, or from summary_find_column() */
	struct tree_options tree;
};

must_check struct error *summary_find_column(const char *key, const struct column_info **out);

struct summary;

/* @scan has been started, and not yet read. It and what @options points at must outlive this. */
must_check struct error *summary_make(struct scan *scan, const struct summary_options *options,
				      struct summary **out);
void summary_free(struct summary *summary);
DEFINE_SCOPED(summary, summary_free);

/* Each table is cut to @rows. For the text, 0 means as many as fit in @screen_lines. */
must_check struct error *summary_write_text(const struct summary *summary, size_t rows,
					    size_t screen_lines, const struct text_output *output);
must_check struct error *summary_write_json(const struct summary *summary, size_t rows,
					    const struct text_output *output);
must_check struct error *summary_write_csv(const struct summary *summary, size_t rows,
					   const struct text_output *output);
void summary_put_page(const struct summary *summary, size_t rows, struct buf *out);
